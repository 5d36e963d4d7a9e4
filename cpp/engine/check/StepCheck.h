//===- StepCheck.h - Did one step break what it touched -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_STEPCHECK_H
#define LATHE_ENGINE_CHECK_STEPCHECK_H

#include "engine/check/BlockOrder.h"
#include "engine/check/ControlFlow.h"
#include "engine/check/TraitCache.h"

namespace lathe {

/// Finds out whether a step broke the IR in time that depends on the step and
/// not on the IR, given that it was valid before. It only raises a suspicion:
/// MLIR's verifier has the last word, and supplies the message.
class StepCheck {
public:
  explicit StepCheck(TraitCache &traits) : traits(traits) {}

  void survey(mlir::Operation *op) {
    if (op->getNumSuccessors())
      controlFlow.learn(op->getBlock());
  }

  /// Unless `active`, the next step only keeps the caches right.
  void beginStep(bool active, mlir::Operation *root = nullptr);
  void inserted(mlir::Operation *op, mlir::Block *previous);
  void modified(mlir::Operation *op);
  void replaced(mlir::Operation *op, mlir::ValueRange values);
  void erased(mlir::Operation *op);
  void inserted(mlir::Block *block, mlir::Region *previous);
  void erased(mlir::Block *block);

  /// Reports errors through the context, as verifiers do. It leaves out the
  /// uses of symbols, which crash nothing and which a later step may mend.
  bool looksValid();
  /// A pattern has returned, and the IR is at rest.
  void endStep() { controlFlow.endStep(); }

  /// The ops that the step made or moved.
  const Touched<mlir::Operation> &getPlaced() const { return placed; }

  /// For when the IR in `roots` may have changed without notice.
  void dropCaches(llvm::ArrayRef<mlir::Operation *> roots);

private:
  bool isWellFormed(mlir::Block &block);
  bool dominates(mlir::Value value, mlir::Operation *user);
  bool operandsDominate(mlir::Operation *op);
  bool dominatesUsers(mlir::ValueRange values);
  bool movedSafely(mlir::Operation *op);
  void forget(mlir::Operation *op);

  bool active = false;
  Touched<mlir::Operation> ops, placed, moved, reshaped;
  Touched<mlir::Block> blocks, movedBlocks;
  /// The step's root, while it is where it was and as it was.
  mlir::Operation *root = nullptr;
  /// New ops just before the root that use only each other and what leads to
  /// it.
  llvm::SmallVector<mlir::Operation *, 4> madeBeforeRoot;
  /// Ops in which a value only gave way to one that is available in its place,
  /// and how many of the next modifications are such.
  Touched<mlir::Operation> rewired;
  size_t pendingRewirings = 0;

  TraitCache &traits;
  BlockOrder order;
  ControlFlow controlFlow;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_STEPCHECK_H
