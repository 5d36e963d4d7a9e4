//===- LocalCheck.h - Checks what one step touched ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_LOCALCHECK_H
#define LATHE_ENGINE_RUN_LOCALCHECK_H

#include "engine/run/BlockOrder.h"
#include "engine/run/Observer.h"
#include "engine/run/QuickChecks.h"

#include "mlir/IR/Dominance.h"

namespace lathe {

/// Finds out whether a step broke the IR in time that depends on the step and
/// not on the IR, given that it was valid before. It only raises a suspicion:
/// MLIR's verifier has the last word, and supplies the message.
class LocalCheck {
public:
  /// Unless `active`, the next step only keeps the caches right.
  void beginStep(bool active, mlir::Operation *root = nullptr);
  void inserted(mlir::Operation *op, mlir::Block *previous);
  void modified(mlir::Operation *op);
  void replaced(mlir::Operation *op, mlir::ValueRange values);
  void erased(mlir::Operation *op);
  void inserted(mlir::Block *block, mlir::Region *previous);
  void erased(mlir::Block *block);

  /// Reports errors through the context, as verifiers do. If `sparing`, it
  /// leaves lookalikes to the verification at the end of the run.
  bool looksValid(bool sparing);

  /// Whether the step changed control flow or symbols. Both can break ops that
  /// it never touched, which `looksValid` does not see.
  bool changedControlFlow() const { return controlFlow; }
  bool changedSymbols() const { return symbols; }

  /// The ops that the step made or moved.
  const Touched<mlir::Operation> &getPlaced() const { return placed; }

  /// For when the IR may have changed without notice.
  void dropCaches();

private:
  void noteReach(mlir::Operation *op);
  bool dominates(mlir::Value value, mlir::Operation *user);
  bool operandsDominate(mlir::Operation *op);
  bool dominatesUsers(mlir::ValueRange values);
  bool movedSafely(mlir::Operation *op);

  bool active = false, controlFlow = false, symbols = false;
  Touched<mlir::Operation> ops, placed, moved, reshaped;
  Touched<mlir::Block> blocks, movedBlocks;
  /// The step's root, while it is where it was and as it was.
  mlir::Operation *root = nullptr;
  /// New ops just before the root that use only its operands and each other.
  llvm::SmallVector<mlir::Operation *, 4> sheltered;
  /// How many of the next modifications are known to be harmless.
  size_t harmless = 0;

  TraitCache traits;
  Lookalikes lookalikes;
  BlockOrder order;
  mlir::DominanceInfo blockDominance;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_LOCALCHECK_H
