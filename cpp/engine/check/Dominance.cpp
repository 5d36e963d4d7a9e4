//===- Dominance.cpp - Where ops should have been inserted ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Dominance.h"

#include "engine/run/Ancestry.h"

#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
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

  /// A member, and an op that it may not pass on its way to just before `next`.
  using Conflict = std::pair<Operation *, Operation *>;
  std::optional<Conflict> findConflict(Operation *next,
                                       DominanceInfo &dominance) const;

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

/// Whether the order of two ops may matter. Unknown effects may be any.
static bool effectsConflict(Operation *a, Operation *b) {
  auto first = getEffectsRecursively(a), second = getEffectsRecursively(b);
  if ((first && first->empty()) || (second && second->empty()))
    return false;
  if (!first || !second)
    return true;
  using namespace MemoryEffects;
  for (const EffectInstance &x : *first)
    for (const EffectInstance &y : *second)
      if (!isa<Allocate>(x.getEffect()) && !isa<Allocate>(y.getEffect()) &&
          !(isa<Read>(x.getEffect()) && isa<Read>(y.getEffect())) &&
          !(x.getValue() && y.getValue() &&
            LocalAliasAnalysis().alias(x.getValue(), y.getValue()).isNo()))
        return true;
  return false;
}

/// The op that decides whether, or how often, one of two blocks runs.
static Operation *findBorder(Block *from, Block *to) {
  if (from->getParent() == to->getParent())
    return &from->back();
  return from->getParent()->isAncestor(to->getParent()) ? to->getParentOp()
                                                        : from->getParentOp();
}

std::optional<Group::Conflict>
Group::findConflict(Operation *next, DominanceInfo &dominance) const {
  for (Operation *member : members) {
    Block *from = member->getBlock(), *to = next->getBlock();
    if (from != to) {
      // An op that may trap must not run where it did not.
      if (!isMemoryEffectFree(member) ||
          !(isSpeculatable(member) || dominance.dominates(from, to)))
        return Conflict(member, findBorder(from, to));
      continue;
    }
    bool down = member->isBeforeInBlock(next);
    for (Operation *op = down ? member : next; op != (down ? next : member);
         op = op->getNextNode())
      if (!members.contains(op) && effectsConflict(member, op))
        return Conflict(member, op);
  }
  return std::nullopt;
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
  std::optional<Group::Conflict> conflict;
  auto worksBefore = [&](Operation *next) {
    if (!hasInputs(next) || unreachedUser(next) != group.users.end())
      return false;
    conflict = group.findConflict(next, dominance);
    return !conflict;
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
    if (worksBefore(next))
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
  if (conflict)
    return advise("conflict",
                  {OpSketch(conflict->first), OpSketch(conflict->second)});
  return advise("nowhere", {OpSketch(producer), OpSketch(user)});
}
