//===- Dominance.cpp - Where ops should have been inserted ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Dominance.h"

#include "engine/run/Ancestry.h"

#include "mlir/IR/Dominance.h"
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

namespace {
/// Placed ops that depend on each other, and so have to move together.
struct Group {
  Group(ArrayRef<Operation *> seeds, const Touched<Operation> &placed);

  llvm::SetVector<Operation *> members;
  SmallVector<Value> inputs;
  SmallVector<Operation *> users;
};
} // namespace

Group::Group(ArrayRef<Operation *> seeds, const Touched<Operation> &placed) {
  auto join = [&](Operation *op) {
    Operation *outermost = nullptr;
    for (; op; op = op->getParentOp())
      if (placed.contains(op))
        outermost = op;
    if (outermost)
      members.insert(outermost);
    return outermost != nullptr;
  };
  llvm::for_each(seeds, join);
  for (size_t index = 0; index < members.size(); ++index) {
    Operation *member = members[index];
    member->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (operand && !join(ownerOf(operand)))
          inputs.push_back(operand);
    });
    for (Operation *user : member->getUsers())
      if (!join(user))
        users.push_back(user);
  }
}

Event lathe::explainDominance(OpOperand &use, const Touched<Operation> &placed,
                              const std::optional<ReplacedOp> &replaced) {
  Operation *user = use.getOwner(), *producer = ownerOf(use.get());
  Event event{"dominance", {}, {OpSketch(user), OpSketch(producer)}};
  auto advise = [&](const char *advice, ArrayRef<OpSketch> ops = {}) {
    event.details.insert(event.details.begin(), advice);
    llvm::append_range(event.ops, ops);
    return event;
  };
  if (use.get().getDefiningOp() == user)
    return advise("itself");
  Group group({user, producer}, placed);
  if (group.members.empty())
    return advise("unknown");

  DominanceInfo dominance;
  auto unreachedUser = [&](Operation *next) {
    return llvm::find_if_not(group.users, [&](Operation *outsider) {
      return dominance.dominates(next, outsider);
    });
  };
  auto hasInputs = [&](Operation *next) {
    return next && llvm::all_of(group.inputs, [&](Value input) {
             return dominance.properlyDominates(input, next);
           });
  };
  auto worksBefore = [&](Operation *next) {
    return hasInputs(next) && unreachedUser(next) == group.users.end();
  };

  bool tooEarly = llvm::is_contained(group.inputs, use.get());
  if (replaced && worksBefore(replaced->next)) {
    event.details.push_back("replaced");
    return advise(tooEarly ? "after" : "before", replaced->op);
  }
  if (!tooEarly)
    for (Operation *outsider : group.users)
      if (worksBefore(outsider))
        return advise("before", OpSketch(outsider));

  // The earliest point with all inputs is right after one of them. If that is
  // too late for some user, so is every other.
  for (Value input : group.inputs) {
    Operation *last = input.getDefiningOp();
    Operation *next =
        last ? last->getNextNode() : &input.getParentBlock()->front();
    if (!hasInputs(next))
      continue;
    if (auto *late = unreachedUser(next); late != group.users.end())
      return advise("nowhere", {OpSketch(ownerOf(input)), OpSketch(*late)});
    return advise(last ? "after" : "at-start", OpSketch(ownerOf(input)));
  }
  // Without inputs the start of a region that holds all users will do.
  if (group.inputs.empty() && !group.users.empty())
    for (Operation *parent = group.users.front()->getParentOp(); parent;
         parent = parent->getParentOp())
      for (Region &region : parent->getRegions())
        if (!region.empty() && !region.front().empty() &&
            worksBefore(&region.front().front()))
          return advise("at-start", OpSketch(parent));
  return advise("nowhere", {OpSketch(producer), OpSketch(user)});
}
