//===- TraitCache.h - The traits that the checks ask about ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_TRAITCACHE_H
#define LATHE_ENGINE_CHECK_TRAITCACHE_H

#include "mlir/IR/SymbolTable.h"

namespace lathe {

/// Asking MLIR for one trait takes about as long as making an op.
class TraitCache {
public:
  struct Traits {
    bool terminator, mayTerminate, mayLackTerminator, isolated;
    bool symbol, symbolUser;
  };

  Traits of(mlir::Operation *op) {
    using namespace mlir;
    auto [entry, isNew] = known.try_emplace(op->getName());
    // `isa<SymbolOpInterface>` also asks whether this one op has a name.
    if (isNew)
      entry->second = {op->hasTrait<OpTrait::IsTerminator>(),
                       op->mightHaveTrait<OpTrait::IsTerminator>(),
                       op->mightHaveTrait<OpTrait::NoTerminator>(),
                       op->hasTrait<OpTrait::IsIsolatedFromAbove>(),
                       op->getName().hasInterface<SymbolOpInterface>(),
                       isa<SymbolUserOpInterface>(op)};
    return entry->second;
  }

private:
  llvm::SmallDenseMap<mlir::OperationName, Traits, 16> known;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_TRAITCACHE_H
