//===- CleanupWatcher.cpp - What the driver does unasked ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/PatternDriver.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace lathe;

namespace {
class CleanupWatcher final : public Observer {
public:
  explicit CleanupWatcher(Run &run) : run(run) {}

private:
  void survey(Operation *op) override {
    // The first two tests only spare most ops the slow third.
    if (op->use_empty() && !run.getTraits().of(op).mayTerminate &&
        isOpTriviallyDead(op))
      unwanted.insert(op);
    watchConstant(op);
    watchBranch(op);
  }

  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    // Where MLIR's own code puts a new constant is no concern of the user's.
    if (run.getLastStep()->byUser || constants.contains(op))
      watchConstant(op);
    watchBranch(op);
  }

  void notifyOperationModified(Operation *op) override { watchBranch(op); }
  using Observer::notifyOperationReplaced;

  void notifyOperationReplaced(Operation *op, ValueRange values) override {
    if (run.getLastStep()->kind != StepKind::Constants)
      return;
    auto constant = constants.find(op);
    if (constant != constants.end())
      moved.add(constant->second.sketch, run.getLastStep());
    // Equal constants merge even if one is dead; the survivor then stands for
    // it.
    if (unwanted.contains(op) && !values.empty())
      unwanted.insert(values.front().getDefiningOp());
  }

  void notifyOperationErased(Operation *op) override {
    constants.erase(op);
    if (op->getNumSuccessors())
      branches.erase(op);
    if (!unwanted.erase(op) || run.getLastStep()->kind != StepKind::DeadCode)
      return;
    dead.add(OpSketch(op), run.getLastStep());
    for (Value operand : op->getOperands())
      if (Operation *producer = operand ? operand.getDefiningOp() : nullptr)
        unwanted.insert(producer);
  }

  void endIteration() override {
    if (constants.empty() && branches.empty())
      return;
    // Walking, as opposed to going through the maps, never meets an op that was
    // erased without notice, and gives the same order each time.
    for (Operation *root : run.getRoots())
      root->walk([&](Operation *op) {
        if (op->getNumSuccessors()) {
          auto branch = branches.find(op);
          if (branch != branches.end() &&
              !llvm::equal(branch->second, op->getSuccessors())) {
            merged.add(OpSketch(op));
            watchBranch(op);
          }
        } else if (!op->getNumOperands()) {
          auto constant = constants.find(op);
          if (constant != constants.end() &&
              constant->second.block != op->getBlock()) {
            moved.add(constant->second.sketch);
            constants.erase(constant);
          }
        }
      });
  }

  void finish() override {
    for (Tally *tally : {&dead, &moved, &merged}) {
      if (!tally->count)
        continue;
      run.getOutcome().changed = true;
      run.record(tally->event, tally->step, tally->ops, tally->count);
    }
  }

  void watchConstant(Operation *op) {
    if (op->getNumOperands() || !run.getTraits().of(op).constant)
      return;
    Block *block = op->getBlock();
    if (block->isEntryBlock() &&
        run.getTraits().of(block->getParentOp()).isolated)
      constants.erase(op);
    else
      constants.insert_or_assign(op, Constant{block, OpSketch(op)});
  }

  void watchBranch(Operation *op) {
    if (op->getNumSuccessors())
      branches[op] = llvm::to_vector<2>(op->getSuccessors());
  }

  /// One event for each kind of change: the first few ops and the full count.
  struct Tally {
    void add(OpSketch op, std::optional<Step> by = std::nullopt) {
      if (!count++)
        step = by;
      if (ops.size() < 20)
        ops.push_back(op);
    }

    const char *event;
    std::optional<Step> step = {};
    std::vector<OpSketch> ops = {};
    uint64_t count = 0;
  };
  struct Constant {
    Block *block;
    /// Hoisting erases the location.
    OpSketch sketch;
  };

  Run &run;
  /// Dead in the input, or used by an op that was. Ops that a rewrite leaves
  /// unused are expected to go.
  DenseSet<Operation *> unwanted;
  /// Neither hoisting nor merging is announced. They show as a difference from
  /// what was last announced.
  DenseMap<Operation *, Constant> constants;
  DenseMap<Operation *, SmallVector<Block *, 2>> branches;
  Tally dead{"DeadCodeErased"}, moved{"ConstantsMoved"}, merged{"BlocksMerged"};
};
} // namespace

void lathe::watchCleanup(Run &run) { run.observe<CleanupWatcher>(run); }
