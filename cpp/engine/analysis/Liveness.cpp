//===- Liveness.cpp - Which values are still needed -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A change only ever extends the range of a value. A question makes sure that a
// use is still there, and takes back what it finds to be too much.

#include "engine/analysis/Analyses.h"

#include "engine/support/Text.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace lathe;

llvm::Expected<LiveValues &> LiveValues::get(Operation *scope) {
  static auto &self = *new LiveValues;
  self.catchUp();
  if (self.scopes.contains(scope))
    return self;
  if (llvm::Error error = checkAnalyzable(scope))
    return error;
  walkValues(scope, [&](Value value) { self.redo(value); });
  self.scopes.insert(scope);
  return self;
}

//===----------------------------------------------------------------------===//
// Following changes
//===----------------------------------------------------------------------===//

LiveValues::Range &LiveValues::rangeOf(Value value) {
  return ranges.try_emplace(value, Range{numPositions++}).first->second;
}

/// Makes `value` live at the start of `block`, and on the ways there.
void LiveValues::extend(Value value, Block *block) {
  Range &range = rangeOf(value);
  SmallVector<Block *> pending{block};
  while (!pending.empty()) {
    block = pending.pop_back_val();
    if (!block || block == value.getParentBlock() ||
        !range.blocks.insert(block).second)
      continue;
    candidates[block].insert(value);
    for (Operation *branch : block->getUsers())
      pending.push_back(branch->getBlock());
  }
}

void LiveValues::noteUse(Value value, Operation *user) {
  for (; user && user->getBlock(); user = user->getParentOp()) {
    extend(value, user->getBlock());
    if (user->getParentRegion() == value.getParentRegion())
      return;
  }
}

void LiveValues::redo(ValueRange values) {
  for (Value value : values) {
    rangeOf(value).blocks.clear();
    for (Operation *user : value.getUsers())
      noteUse(value, user);
  }
}

void LiveValues::update(Operation *op, bool placed) {
  if (placed)
    redo(op->getResults());
  for (Value operand : op->getOperands())
    if (operand)
      noteUse(operand, op);
  for (Block *successor : op->getSuccessors())
    for (Value value : candidates.lookup(successor))
      if (auto range = ranges.find(value);
          range != ranges.end() && range->second.blocks.contains(successor))
        extend(value, op->getBlock());
}

void LiveValues::update(Block *block) { redo(block->getArguments()); }

void LiveValues::forget(Operation *op) {
  witnesses.erase(op);
  for (Value result : op->getResults())
    ranges.erase(result);
}

void LiveValues::forget(Block *block) {
  for (Value argument : block->getArguments())
    ranges.erase(argument);
}

void LiveValues::reset() {
  ranges.clear();
  candidates.clear();
  witnesses.clear();
}

//===----------------------------------------------------------------------===//
// Questions
//===----------------------------------------------------------------------===//

Operation *LiveValues::getWitness(Value value) {
  Operation *user = rangeOf(value).witness;
  return witnesses.contains(user) &&
                 llvm::is_contained(user->getOperands(), value)
             ? user
             : nullptr;
}

void LiveValues::setWitness(Value value, Operation *user) {
  witnesses.insert(rangeOf(value).witness = user);
}

bool LiveValues::isLiveIn(Value value, BlockRange blocks) {
  auto blockOf = [&](Operation *user) -> Block * {
    if (!user || !user->getBlock())
      return nullptr;
    Block *block =
        blocks[0]->getParent()->findAncestorBlockInRegion(*user->getBlock());
    return block == value.getParentBlock() ? nullptr : block;
  };
  llvm::MapVector<Block *, size_t> reached;
  auto reach = [&](BlockRange next) {
    for (Block *block : next)
      if (rangeOf(value).blocks.contains(block))
        reached.try_emplace(block, reached.size());
  };
  reach(blocks);
  if (reached.empty())
    return false;
  Block *known = blockOf(getWitness(value));
  for (size_t next = 0; next < reached.size(); ++next) {
    Block *block = (reached.begin() + next)->first;
    if (known &&
        (block == known || properlyDominates(block, known, Direction::Forward)))
      return true;
    reach(block->getSuccessors());
  }

  // The farthest use will answer the most questions.
  std::optional<size_t> farthest;
  for (Operation *user : value.getUsers())
    if (auto found = reached.find(blockOf(user));
        found != reached.end() && found->second > farthest) {
      farthest = found->second;
      setWitness(value, user);
    }
  if (!farthest)
    for (Block *block : reached.keys())
      rangeOf(value).blocks.erase(block);
  return farthest.has_value();
}

SmallVector<Value> LiveValues::getLiveIn(BlockRange blocks) {
  SetVector<Value> found;
  for (Block *block : blocks) {
    candidates[block].remove_if([&](Value value) {
      auto range = ranges.find(value);
      return range == ranges.end() || !range->second.blocks.contains(block);
    });
    for (Value value : candidates.lookup(block))
      if (isLiveIn(value, block))
        found.insert(value);
  }
  SmallVector<Value> sorted = found.takeVector();
  llvm::sort(sorted, [&](Value left, Value right) {
    return ranges.at(left).position < ranges.at(right).position;
  });
  return sorted;
}

/// Whether `user` may run after control has left the region of `op`, and before
/// it leaves the op around that.
static bool mayRunLater(Operation *user, Operation *op) {
  auto parent = dyn_cast<RegionBranchOpInterface>(op->getParentOp());
  if (!op->getParentOp()->isProperAncestor(user))
    return false;
  if (!parent)
    return true;
  if (op->getParentRegion()->findAncestorOpInRegion(*user))
    return parent.isRepetitiveRegion(op->getParentRegion()->getRegionNumber());
  return !insideMutuallyExclusiveRegions(op, user);
}

llvm::Expected<bool> LiveValues::isDeadAfter(Value value, Operation *op) {
  Region *home = value.getParentRegion();
  if (!home || !home->findAncestorOpInRegion(*op))
    return misuse(describe(op) + " is outside the region of the value");
  SmallVector<Operation *> levels{op};
  while (levels.back()->getParentRegion() != home)
    levels.push_back(levels.back()->getParentOp());

  auto runsLater = [&](Operation *user) {
    return llvm::any_of(levels, [&](Operation *level) {
      Operation *beside = level->getBlock()->findAncestorOpInBlock(*user);
      return (beside && beside != level &&
              properlyDominates(level, beside, Direction::Forward)) ||
             (level != levels.back() && mayRunLater(user, level));
    });
  };
  if (Operation *witness = getWitness(value); witness && runsLater(witness))
    return false;
  for (Operation *level : levels)
    if (isLiveIn(value, level->getBlock()->getSuccessors()))
      return false;
  for (Operation *user : value.getUsers()) {
    if (!home->findAncestorOpInRegion(*user))
      return misuse(describe(user) + " uses a value of " +
                    describe(home->getParentOp()) +
                    " but is not in it; insert or erase it first");
    if (runsLater(user)) {
      setWitness(value, user);
      return false;
    }
  }
  return true;
}
