//===- QuickChecks.h - Cheap parts of MLIR's verifier ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_QUICKCHECKS_H
#define LATHE_ENGINE_RUN_QUICKCHECKS_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// Asking MLIR for one trait takes about as long as making an op.
class TraitCache {
public:
  struct Traits {
    bool terminator, mayTerminate, mayLackTerminator, isolated;
    bool symbol, symbolUser, symbolTable;
  };

  Traits of(mlir::Operation *op) {
    auto [entry, isNew] = known.try_emplace(op->getName());
    if (isNew)
      entry->second = lookUp(op);
    return entry->second;
  }

private:
  static Traits lookUp(mlir::Operation *op);

  llvm::SmallDenseMap<mlir::OperationName, Traits, 16> known;
};

/// Whether `block` ends as it must, and only branches where it may.
bool isWellFormed(mlir::Block &block, TraitCache &traits);

/// Runs the verifier of `op` that does not look into its regions.
bool verifiesAlone(mlir::Operation *op);

/// A hash of what a verifier usually looks at.
class Looks {
public:
  /// Covers the arguments of the blocks of `op`, but not the ops in them.
  explicit Looks(mlir::Operation *op);
  void addNested(Looks nested) { mix(nested.hash); }

private:
  friend class Lookalikes;
  void mix(uint64_t word);

  uint64_t hash;
};

/// Spots ops that look like an earlier one, and so most likely verify too.
class Lookalikes {
public:
  /// The last op of a block never does, since it is checked against its parent.
  bool isRepeat(mlir::Operation *op, Looks looks);

private:
  llvm::DenseSet<uint64_t> seen;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_QUICKCHECKS_H
