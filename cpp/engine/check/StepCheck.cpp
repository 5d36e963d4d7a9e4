//===- StepCheck.cpp - Did one step break what it touched -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Checks.h"

#include "engine/support/Ancestry.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/RegionKindInterface.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;

OpOperand *lathe::findUndominatedUse(Operation *root) {
  DominanceInfo dominance;
  OpOperand *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == root || !dominance.isReachableFromEntry(op->getBlock()))
      return WalkResult::advance();
    for (OpOperand &use : op->getOpOperands()) {
      if (use.get() && !dominance.properlyDominates(use.get(), op)) {
        found = &use;
        return WalkResult::interrupt();
      }
    }
    return WalkResult::advance();
  });
  return found;
}

bool ControlFlow::dominates(Block *first, Block *second) {
  if (first->isEntryBlock())
    return true;
  // Look for a way back to the entry that avoids `first`.
  llvm::SmallSetVector<Block *, 8> reached;
  reached.insert(second);
  for (size_t next = 0; next < reached.size(); ++next) {
    Block *block = reached[next];
    if (block == first || knownToDominate.contains({first, block}))
      continue;
    if (block->isEntryBlock())
      return false;
    for (Operation *branch : block->getUsers())
      if (branch->getParentRegion() == first->getParent())
        reached.insert(branch->getBlock());
  }
  knownToDominate.insert({first, second});
  return true;
}

void ControlFlow::learn(Block *block) {
  if (block->hasNoSuccessors())
    edges.erase(block);
  else
    edges[block] = llvm::to_vector<2>(block->getSuccessors());
}

void ControlFlow::touch(Block *block) {
  changed = true;
  knownToDominate.clear();
  if (block)
    touched.insert(block);
}

void ControlFlow::inserted(Block *block) {
  if (block->getParent()->hasOneBlock() && block->hasNoSuccessors())
    return;
  touch(block);
  fresh.insert(block);
}

void ControlFlow::erased(Block *block) {
  knownToDominate.clear();
  if (auto known = edges.find(block); known != edges.end()) {
    changed = true;
    erasedEdges.try_emplace(block, std::move(known->second));
    edges.erase(known);
  }
  touched.erase(block);
  fresh.erase(block);
}

bool ControlFlow::addsPath(Block *block) const {
  if (fresh.contains(block) && !block->isEntryBlock())
    return false;
  // Where the block led, also through blocks that have been erased since.
  llvm::SmallSetVector<Block *, 8> before, after;
  if (!fresh.contains(block))
    before.insert_range(edges.lookup(block));
  for (size_t next = 0; next < before.size(); ++next)
    before.insert_range(erasedEdges.lookup(before[next]));

  after.insert_range(block->getSuccessors());
  for (size_t next = 0; next < after.size(); ++next) {
    if (after[next] && fresh.contains(after[next]))
      after.insert_range(after[next]->getSuccessors());
    else if (!before.contains(after[next]))
      return true;
  }
  return false;
}

SmallVector<Operation *, 0> ControlFlow::endStep() {
  if (!std::exchange(changed, false))
    return {};
  llvm::SetVector<Operation *> rejoined;
  for (Block *block : touched.get())
    if (block->getParentOp() && addsPath(block))
      rejoined.insert(block->getParentOp());
  for (Block *block : touched.get())
    learn(block);
  erasedEdges.clear();
  touched.clear();
  fresh.clear();
  return rejoined.takeVector();
}

void ControlFlow::relearn(ArrayRef<Operation *> roots) {
  knownToDominate.clear();
  if (edges.empty())
    return;
  edges.clear();
  for (Operation *root : roots)
    root->walk([&](Block *block) { learn(block); });
}

//===----------------------------------------------------------------------===//
// Following a step
//===----------------------------------------------------------------------===//

void StepCheck::endIteration() {
  order.clear();
  controlFlow.endStep();
  controlFlow.relearn(run.getRoots());
}

void StepCheck::beginStep(const Step &step, Operation *stepRoot) {
  root = stepRoot;
  madeBeforeRoot.clear();
  if (active) {
    for (Touched<Operation> *set : {&ops, &placed, &moved, &reshaped, &rewired})
      set->clear();
    blocks.clear();
    movedBlocks.clear();
  }
  active = step.byUser;
  pendingRewirings = 0;
}

void StepCheck::forget(Operation *op) {
  llvm::erase(madeBeforeRoot, op);
  if (op == root)
    root = nullptr;
}

/// Such a value is available before `op`, and most matches go no deeper.
static bool isUsedOnTheWayTo(Operation *op, Value value) {
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    Operation *producer = operand ? operand.getDefiningOp() : nullptr;
    return operand == value ||
           (producer && llvm::is_contained(producer->getOperands(), value));
  });
}

void StepCheck::notifyOperationInserted(Operation *op,
                                        OpBuilder::InsertPoint from) {
  Block *previous = from.getBlock();
  order.forget(op);
  if (op->getNumSuccessors()) {
    controlFlow.touch(op->getBlock());
    controlFlow.touch(previous);
  }
  if (!active)
    return;
  ops.insert(op);
  placed.insert(op);
  if (previous) {
    root = nullptr;
    madeBeforeRoot.clear();
    moved.insert(op);
    if (traits.of(op).mayTerminate)
      blocks.insert(previous);
  }
  if (!op->getNextNode())
    blocks.insert(op->getBlock());
  else if (op->getNextNode() == root && madeBeforeRoot.size() < 4 &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return isUsedOnTheWayTo(root, operand) ||
                    llvm::is_contained(madeBeforeRoot, operand.getDefiningOp());
           }))
    madeBeforeRoot.push_back(op);
}

void StepCheck::notifyOperationModified(Operation *op) {
  if (pendingRewirings) {
    --pendingRewirings;
    return rewired.insert(op);
  }
  if (op->getNumSuccessors())
    controlFlow.touch(op->getBlock());
  if (!active)
    return;
  ops.insert(op);
  forget(op);
}

void StepCheck::notifyOperationReplaced(Operation *op, ValueRange values) {
  // The users of `op` are what the rewriter modifies next.
  if (!active || placed.contains(op))
    return;
  size_t uses = 0;
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    if (!value || value.getType() != result.getType() || !dominates(value, op))
      return;
    uses += result.getNumUses();
  }
  pendingRewirings = uses;
}

void StepCheck::notifyOperationErased(Operation *op) {
  order.forget(op);
  if (op->getNumSuccessors())
    controlFlow.touch(op->getBlock());
  if (!active)
    return;
  for (Touched<Operation> *set : {&ops, &placed, &moved, &reshaped, &rewired})
    set->erase(op);
  forget(op);
  if (op->getBlock() && !op->getNextNode())
    blocks.insert(op->getBlock());
}

void StepCheck::notifyBlockInserted(Block *block, Region *previous,
                                    Region::iterator) {
  controlFlow.inserted(block);
  if (!active)
    return;
  blocks.insert(block);
  if (previous) {
    movedBlocks.insert(block);
    reshaped.insert(previous->getParentOp());
  }
}

void StepCheck::notifyBlockErased(Block *block) {
  controlFlow.erased(block);
  if (!active)
    return;
  blocks.erase(block);
  movedBlocks.erase(block);
  reshaped.insert(block->getParentOp());
}

/// Whether `block` ends as it must, and only branches where it may.
bool StepCheck::isWellFormed(Block &block) {
  Region *region = block.getParent();
  if (block.isEntryBlock() && !block.hasNoPredecessors())
    return false;
  if (block.empty() || !traits.of(&block.back()).mayTerminate)
    return region->hasOneBlock() &&
           traits.of(region->getParentOp()).mayLackTerminator;
  Operation *beforeLast = block.back().getPrevNode();
  return !(beforeLast && traits.of(beforeLast).terminator) &&
         llvm::all_of(block.getSuccessors(), [&](Block *successor) {
           return successor && successor->getParent() == region &&
                  !successor->isEntryBlock();
         });
}

bool StepCheck::dominates(Value value, Operation *user) {
  Block *home = value ? value.getParentBlock() : nullptr;
  if (!home)
    return false;
  Region *region = home->getParent();
  while (user->getBlock() != home && user->getParentRegion() != region) {
    user = user->getParentOp();
    if (!user || traits.of(user).isolated)
      return false;
  }
  if (user->getBlock() != home)
    return controlFlow.dominates(home, user->getBlock());
  Operation *producer = value.getDefiningOp();
  return !producer || order.isBefore(producer, user) ||
         (region->hasOneBlock() && mayBeGraphRegion(*region));
}

bool StepCheck::operandsDominate(Operation *op) {
  return (movedBlocks.empty() && llvm::is_contained(madeBeforeRoot, op)) ||
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return dominates(operand, op); });
}

bool StepCheck::dominatesUsers(ValueRange values) {
  return llvm::all_of(values, [&](Value value) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      return dominates(value, user);
    });
  });
}

bool StepCheck::movedSafely(Operation *op) {
  return dominatesUsers(op->getResults()) &&
         !op->walk([&](Operation *nested) {
              return WalkResult(success(operandsDominate(nested)));
            }).wasInterrupted();
}

bool StepCheck::looksValid() {
  // The order is the verifier's own: each stage relies on the earlier ones.
  for (Operation *op : ops.get()) {
    Operation *previous = op->getBlock() ? op->getPrevNode() : nullptr;
    if (previous && traits.of(previous).terminator)
      return false;
    if (op->getNumRegions())
      reshaped.insert(op);
    if (op->getBlock() && !op->getNextNode() && traits.of(op).mayTerminate)
      blocks.insert(op->getBlock());
    if (!llvm::all_of(op->getOperands(), [](Value value) { return !!value; }))
      return false;
  }

  auto wellFormed = [&](Block &block) { return isWellFormed(block); };
  for (Block *block : blocks.get())
    if (!wellFormed(*block))
      return false;
  for (Operation *op : reshaped.get())
    for (Region &region : op->getRegions())
      if (!llvm::all_of(region, wellFormed))
        return false;

  for (Operation *op : ops.get())
    if (op->getBlock() && !(verifiesAlone(op) && operandsDominate(op)))
      return false;
  // A verifier may mind where an operand comes from.
  for (Operation *op : rewired.get())
    if (op->getBlock() && !ops.contains(op) &&
        !(verifiesAlone(op) &&
          (!controlFlow.hasChanged() || operandsDominate(op))))
      return false;
  for (Operation *op : reshaped.get())
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!block.empty() && !verifiesAlone(&block.back()))
          return false;
  for (Block *block : blocks.get())
    reshaped.insert(block->getParentOp());
  for (Operation *op : reshaped.get()) {
    // Checking that an op is isolated takes a walk of all that is in it.
    bool costly = traits.of(op).isolated;
    if (!TemporaryParent::is(op) &&
        (!verifiesAlone(op) ||
         (!costly && op->isRegistered() &&
          failed(op->getName().verifyRegionInvariants(op)))))
      return false;
  }

  auto movedOp = [&](Operation *op) { return movedSafely(op); };
  return llvm::none_of(controlFlow.endStep(), findUndominatedUse) &&
         llvm::all_of(moved.get(), movedOp) &&
         llvm::all_of(movedBlocks.get(), [&](Block *block) {
           return dominatesUsers(block->getArguments()) &&
                  llvm::all_of(llvm::make_pointer_range(*block), movedOp);
         });
}
