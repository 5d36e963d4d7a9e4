//===- CleanupWatcher.cpp - What the driver does unasked ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/explain/CleanupWatcher.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace lathe;

static constexpr size_t kMaxListedOps = 20;

void CleanupWatcher::add(Event &event, OpSketch op) {
  if (!event.count++)
    event.step = step;
  if (event.ops.size() < kMaxListedOps)
    event.ops.push_back(op);
}

void CleanupWatcher::watchConstant(Operation *op) {
  if (op->getNumOperands() || !op->hasTrait<OpTrait::ConstantLike>())
    return;
  Block *block = op->getBlock();
  if (block->isEntryBlock() &&
      block->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
    constants.erase(op);
  else
    constants.insert_or_assign(op, Constant{block, OpSketch(op)});
}

void CleanupWatcher::watchBranch(Operation *op) {
  if (op->getNumSuccessors())
    branches[op] = llvm::to_vector<2>(op->getSuccessors());
}

void CleanupWatcher::survey(Operation *op) {
  if (op->use_empty() && isOpTriviallyDead(op))
    unwanted.insert(op);
  watchConstant(op);
  watchBranch(op);
}

void CleanupWatcher::beginStep(const Step &next, Operation *) { step = next; }

void CleanupWatcher::notifyOperationInserted(Operation *op,
                                             OpBuilder::InsertPoint previous) {
  // Where MLIR's own code puts a new constant is no concern of the user's.
  if (step->byUser || constants.contains(op))
    watchConstant(op);
  watchBranch(op);
}

void CleanupWatcher::notifyOperationModified(Operation *op) { watchBranch(op); }

void CleanupWatcher::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (step->kind != StepKind::Constants)
    return;
  auto constant = constants.find(op);
  if (constant != constants.end())
    add(moved, constant->second.sketch);
  // Equal constants merge even if one is dead; the survivor then stands for it.
  if (unwanted.contains(op) && !values.empty())
    unwanted.insert(values.front().getDefiningOp());
}

void CleanupWatcher::notifyOperationErased(Operation *op) {
  constants.erase(op);
  if (op->getNumSuccessors())
    branches.erase(op);
  if (!unwanted.erase(op) || step->kind != StepKind::DeadCode)
    return;
  add(dead, OpSketch(op));
  for (Value operand : op->getOperands())
    if (Operation *producer = operand ? operand.getDefiningOp() : nullptr)
      unwanted.insert(producer);
}

void CleanupWatcher::endIteration() {
  if (constants.empty() && branches.empty())
    return;
  step.reset();
  // Walking, as opposed to going through the maps, never meets an op that was
  // erased without notice, and gives the same order each time.
  for (Operation *root : run.getRoots())
    root->walk([&](Operation *op) {
      if (op->getNumSuccessors()) {
        auto branch = branches.find(op);
        if (branch != branches.end() &&
            !llvm::equal(branch->second, op->getSuccessors())) {
          add(merged, OpSketch(op));
          watchBranch(op);
        }
      } else if (!op->getNumOperands()) {
        auto constant = constants.find(op);
        if (constant != constants.end() &&
            constant->second.block != op->getBlock()) {
          add(moved, constant->second.sketch);
          constants.erase(constant);
        }
      }
    });
}

static bool isEmptied(Operation *root) {
  return llvm::all_of(root->getRegions(), [](Region &region) {
    return llvm::all_of(region.getOps(), [](Operation &op) {
      return op.hasTrait<OpTrait::IsTerminator>() && !op.getNumOperands();
    });
  });
}

void CleanupWatcher::finish(Outcome &outcome) {
  if (dead.count && llvm::all_of(run.getRoots(), isEmptied))
    dead.details.push_back("emptied");
  for (Event *event : {&dead, &moved, &merged}) {
    if (!event->count)
      continue;
    outcome.changed = true;
    run.record(std::move(*event));
  }
}
