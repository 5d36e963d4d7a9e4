//===- TraitCache.h - The traits of each kind of op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_TRAITCACHE_H
#define LATHE_ENGINE_SUPPORT_TRAITCACHE_H

#include "mlir/IR/SymbolTable.h"

namespace lathe {

/// Asking MLIR for one trait takes about as long as making an op.
class TraitCache {
public:
  struct Traits {
    bool constant, terminator, mayTerminate, mayLackTerminator, isolated;
    bool symbol, symbolUser;
  };

  Traits of(mlir::Operation *op) {
    auto entry = known.find(op->getName());
    return entry != known.end() ? entry->second : learn(op);
  }

private:
  LLVM_ATTRIBUTE_NOINLINE Traits learn(mlir::Operation *op) {
    using namespace mlir;
    // `isa<SymbolOpInterface>` also asks whether this one op has a name.
    Traits traits = {op->hasTrait<OpTrait::ConstantLike>(),
                     op->hasTrait<OpTrait::IsTerminator>(),
                     op->mightHaveTrait<OpTrait::IsTerminator>(),
                     op->mightHaveTrait<OpTrait::NoTerminator>(),
                     op->hasTrait<OpTrait::IsIsolatedFromAbove>(),
                     op->getName().hasInterface<SymbolOpInterface>(),
                     isa<SymbolUserOpInterface>(op)};
    // A pattern may yet load the dialect of an op that is not registered.
    if (op->isRegistered())
      known[op->getName()] = traits;
    return traits;
  }

  llvm::SmallDenseMap<mlir::OperationName, Traits, 16> known;
};

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_TRAITCACHE_H
