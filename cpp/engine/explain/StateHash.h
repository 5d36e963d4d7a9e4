//===- StateHash.h - Has the IR been like this before ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_EXPLAIN_STATEHASH_H
#define LATHE_ENGINE_EXPLAIN_STATEHASH_H

#include "engine/run/Observer.h"

namespace lathe {

/// A hash of all the IR that takes time only for what a step touched. It stays
/// the same when an op is replaced by its like.
///
/// For that, each value has a label: that of the value whose place it took, or
/// else a hash of how it was computed, or for an old value its address. The
/// hash is the sum, over the ops that were ever touched, of how each looks with
/// labels for values.
class StateHash {
public:
  void made(mlir::Operation *op);
  void made(mlir::Block *block);
  void changed(mlir::Operation *op) { touched.insert(op); }
  void replaced(mlir::Operation *op, mlir::ValueRange values);
  void erased(mlir::Operation *op);
  uint64_t endStep();

private:
  uint64_t labelOf(const void *address) const;
  uint64_t labelOf(mlir::Operation *op) const;
  uint64_t hashContents(mlir::Operation *op) const;

  uint64_t sum = 0;
  /// Of values, and of ops without results.
  llvm::DenseMap<const void *, uint64_t> labels;
  llvm::DenseMap<mlir::Operation *, uint64_t> terms;
  Touched<mlir::Operation> touched, unlabelled;
};

} // namespace lathe

#endif // LATHE_ENGINE_EXPLAIN_STATEHASH_H
