//===- Checks.h - Is the IR valid, and which step broke it ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_CHECKS_H
#define LATHE_ENGINE_CHECK_CHECKS_H

#include "engine/check/BlockOrder.h"
#include "engine/run/Run.h"

#include "mlir/IR/SymbolTable.h"

namespace lathe {

enum class Extent {
  Input,
  /// A conversion passes through invalid IR by design.
  InputAndResult,
  Everything,
  /// The caller has verified the input.
  StepsAndResult,
};

/// Gives `run` the observers that its `Checks` ask for.
///
/// MLIR's verifier judges the input and the result. A step of the user's that
/// breaks what it touched stops the run at once, because MLIR's folders may
/// crash on it. With full checks, all is verified after each step.
void addChecks(Run &run, Extent extent);

/// Returns the first operand in `root` that its value does not dominate.
mlir::OpOperand *findUndominatedUse(mlir::Operation *root);

/// MLIR rebuilds a dominator tree after each change to control flow, which is
/// quadratic for a lowering that makes many. This answers by searching near the
/// blocks in question, and tells the few changes that can harm distant ops.
class ControlFlow {
public:
  /// Both blocks must be in one region.
  bool dominates(mlir::Block *first, mlir::Block *second);

  /// Takes the successors of `block` as they are now.
  void learn(mlir::Block *block);
  /// The branch at the end of `block` is changing.
  void touch(mlir::Block *block);
  void inserted(mlir::Block *block);
  void erased(mlir::Block *block);
  bool hasChanged() const { return changed; }

  /// Ends a step. Returns the ops whose old blocks it has joined in a new way.
  /// Elsewhere it has only cut, split or merged paths, which leaves each old
  /// block dominating what it did.
  llvm::SmallVector<mlir::Operation *, 0> endStep();

  /// For when the IR in `roots` may have changed without notice.
  void relearn(llvm::ArrayRef<mlir::Operation *> roots);

private:
  using Blocks = llvm::SmallVector<mlir::Block *, 2>;
  bool addsPath(mlir::Block *block) const;

  /// The successors before the step, of blocks that it kept and that it erased.
  llvm::DenseMap<mlir::Block *, Blocks> edges, erasedEdges;
  Touched<mlir::Block> touched, fresh;
  bool changed = false;
  llvm::DenseSet<std::pair<mlir::Block *, mlir::Block *>> knownToDominate;
};

/// Finds out whether a step of the user's broke the IR, in time that depends on
/// the step and not on the IR, given that it was valid before. It only raises a
/// suspicion: MLIR's verifier has the last word, and supplies the message.
class StepCheck final : public Observer {
public:
  explicit StepCheck(Run &run) : run(run) {}

  /// Reports errors through the context, as verifiers do. It leaves out the
  /// uses of symbols, which crash nothing and which a later step may mend.
  bool looksValid();
  /// A pattern has returned, and the IR is at rest.
  void settle() { controlFlow.endStep(); }

private:
  void survey(mlir::Operation *op) override {
    if (op->getNumSuccessors())
      controlFlow.learn(op->getBlock());
  }
  void beginStep(const Step &step, mlir::Operation *root) override;
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint from) override;
  void notifyOperationModified(mlir::Operation *op) override;
  void notifyUnreported(mlir::Operation *op) override {
    notifyOperationModified(op);
  }
  using Observer::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;
  void notifyBlockErased(mlir::Block *block) override;
  void endIteration() override;

  bool isWellFormed(mlir::Block &block);
  bool dominates(mlir::Value value, mlir::Operation *user);
  bool operandsDominate(mlir::Operation *op);
  bool dominatesUsers(mlir::ValueRange values);
  bool movedSafely(mlir::Operation *op);
  void forget(mlir::Operation *op);

  Run &run;
  /// Other steps only keep the caches right.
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

  TraitCache &traits = run.getTraits();
  BlockOrder order;
  ControlFlow controlFlow;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_CHECKS_H
