//===- LocalCheck.cpp - Checks what one step touched ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/LocalCheck.h"

#include "engine/run/Ancestry.h"

#include "mlir/IR/RegionKindInterface.h"

using namespace mlir;
using namespace lathe;

/// A dominator tree is rebuilt after each change to control flow. In larger
/// regions, dominance between blocks waits for the end of the run.
static constexpr unsigned kMaxBlocks = 256;

void LocalCheck::dropCaches() {
  order.clear();
  blockDominance.invalidate();
}

void LocalCheck::beginStep(bool isActive, Operation *stepRoot) {
  root = stepRoot;
  sheltered.clear();
  if (active) {
    for (Touched<Operation> *set : {&ops, &placed, &moved, &reshaped})
      set->clear();
    blocks.clear();
    movedBlocks.clear();
  }
  active = isActive;
  controlFlow = symbols = false;
  harmless = 0;
}

void LocalCheck::noteReach(Operation *op) {
  if (op->getNumSuccessors()) {
    blockDominance.invalidate();
    controlFlow = true;
  }
  if (active && !symbols) {
    TraitCache::Traits known = traits.of(op);
    symbols = known.symbol || known.symbolUser;
  }
}

void LocalCheck::inserted(Operation *op, Block *previous) {
  order.forget(op);
  noteReach(op);
  if (!active)
    return;
  ops.insert(op);
  placed.insert(op);
  if (previous) {
    root = nullptr;
    sheltered.clear();
    moved.insert(op);
    if (traits.of(op).mayTerminate)
      blocks.insert(previous);
  }
  if (!op->getNextNode())
    blocks.insert(op->getBlock());
  else if (op->getNextNode() == root && sheltered.size() < 4 &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return llvm::is_contained(root->getOperands(), operand) ||
                    llvm::is_contained(sheltered, operand.getDefiningOp());
           }))
    sheltered.push_back(op);
}

void LocalCheck::modified(Operation *op) {
  if (harmless) {
    --harmless;
    return;
  }
  noteReach(op);
  if (!active)
    return;
  ops.insert(op);
  llvm::erase(sheltered, op);
  if (op == root)
    root = nullptr;
}

void LocalCheck::replaced(Operation *op, ValueRange values) {
  // The users of a value are none the worse for another of its type that is
  // available in its place. They are what the rewriter modifies next.
  if (!active || placed.contains(op))
    return;
  size_t uses = 0;
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    if (!value || value.getType() != result.getType() || !dominates(value, op))
      return;
    uses += result.getNumUses();
  }
  harmless = uses;
}

void LocalCheck::erased(Operation *op) {
  order.forget(op);
  noteReach(op);
  if (!active)
    return;
  for (Touched<Operation> *set : {&ops, &placed, &moved, &reshaped})
    set->erase(op);
  llvm::erase(sheltered, op);
  if (op == root)
    root = nullptr;
  if (op->getBlock() && !op->getNextNode())
    blocks.insert(op->getBlock());
}

void LocalCheck::inserted(Block *block, Region *previous) {
  blockDominance.invalidate();
  controlFlow |= !block->getParent()->hasOneBlock();
  if (!active)
    return;
  blocks.insert(block);
  if (previous) {
    movedBlocks.insert(block);
    reshaped.insert(previous->getParentOp());
  }
}

void LocalCheck::erased(Block *block) {
  blockDominance.invalidate();
  if (!active)
    return;
  blocks.erase(block);
  movedBlocks.erase(block);
  reshaped.insert(block->getParentOp());
}

bool LocalCheck::dominates(Value value, Operation *user) {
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
    return !llvm::hasNItemsOrLess(*region, kMaxBlocks) ||
           blockDominance.properlyDominates(home, user->getBlock());
  Operation *producer = value.getDefiningOp();
  return !producer || order.isBefore(producer, user) ||
         (region->hasOneBlock() && !blockDominance.hasSSADominance(region));
}

bool LocalCheck::operandsDominate(Operation *op) {
  return (movedBlocks.empty() && llvm::is_contained(sheltered, op)) ||
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return dominates(operand, op); });
}

bool LocalCheck::dominatesUsers(ValueRange values) {
  return llvm::all_of(values, [&](Value value) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      return dominates(value, user);
    });
  });
}

bool LocalCheck::movedSafely(Operation *op) {
  return dominatesUsers(op->getResults()) &&
         !op->walk([&](Operation *nested) {
              return WalkResult(success(operandsDominate(nested)));
            }).wasInterrupted();
}

bool LocalCheck::looksValid(bool sparing) {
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

  auto wellFormed = [&](Block &block) { return isWellFormed(block, traits); };
  for (Block *block : blocks.get())
    if (!wellFormed(*block))
      return false;
  for (Operation *op : reshaped.get())
    for (Region &region : op->getRegions())
      if (!llvm::all_of(region, wellFormed))
        return false;

  auto isSpared = [&](Operation *op) {
    return sparing && !op->getNumRegions() &&
           lookalikes.isRepeat(op, Looks(op));
  };
  for (Operation *op : ops.get())
    if (op->getBlock() &&
        !((isSpared(op) || verifiesAlone(op)) && operandsDominate(op)))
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
    if (!Holder::isHolder(op) &&
        (!verifiesAlone(op) ||
         (!costly && op->isRegistered() &&
          failed(op->getName().verifyRegionInvariants(op)))))
      return false;
  }

  auto movedOp = [&](Operation *op) { return movedSafely(op); };
  return llvm::all_of(moved.get(), movedOp) &&
         llvm::all_of(movedBlocks.get(), [&](Block *block) {
           return dominatesUsers(block->getArguments()) &&
                  llvm::all_of(llvm::make_pointer_range(*block), movedOp);
         });
}
