//===- Structure.cpp - Slices, aliases, liveness and calls ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Structure.h"

#include "engine/analysis/Scope.h"
#include "engine/run/Ancestry.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// MLIR slices by recursion, and overflows the stack on a long chain of ops. So
/// it is asked for one step at a time.
static SmallVector<Operation *> stepFrom(Operation *op, Direction direction) {
  SmallVector<Operation *> next;
  bool atStart = true;
  BackwardSliceOptions options([&](Operation *reached) {
    if (std::exchange(atStart, false))
      return true;
    next.push_back(reached);
    return false;
  });
  options.omitUsesFromAbove = false;
  SetVector<Operation *> ignored;
  if (direction == Direction::Forward)
    getForwardSlice(op, &ignored, options);
  else
    (void)getBackwardSlice(op, &ignored, options);
  return next;
}

static SmallVector<Operation *> stepFrom(Value value, Direction direction) {
  if (direction == Direction::Forward)
    return llvm::to_vector(value.getUsers());
  Operation *owner = ownerOf(value);
  if (!owner || (isa<BlockArgument>(value) &&
                 owner->hasTrait<OpTrait::IsIsolatedFromAbove>()))
    return {};
  return {owner};
}

std::vector<Operation *>
lathe::getSlice(llvm::PointerUnion<Operation *, Value> root,
                Direction direction, function_ref<bool(Operation *)> filter) {
  auto *rootOp = dyn_cast<Operation *>(root);
  DenseSet<Operation *> seen{rootOp};
  std::vector<Operation *> postOrder;
  // An op is on the stack to be entered, and then to be left.
  SmallVector<std::pair<Operation *, bool>> stack;
  auto push = [&](ArrayRef<Operation *> ops) {
    for (Operation *op : llvm::reverse(ops))
      stack.emplace_back(op, false);
  };
  push(rootOp ? stepFrom(rootOp, direction)
              : stepFrom(cast<Value>(root), direction));
  while (!stack.empty()) {
    auto [op, entered] = stack.pop_back_val();
    if (entered) {
      postOrder.push_back(op);
    } else if (seen.insert(op).second && filter(op)) {
      stack.emplace_back(op, true);
      push(stepFrom(op, direction));
    }
  }
  if (direction == Direction::Forward)
    std::reverse(postOrder.begin(), postOrder.end());
  return postOrder;
}

//===----------------------------------------------------------------------===//
// Aliases
//===----------------------------------------------------------------------===//

bool lathe::mayAlias(Value a, Value b) {
  // MLIR asserts on its way through some valid ops, such as `async.execute`.
  bool distinct = false;
  trapAssertions([&] { distinct = AliasAnalysis(nullptr).alias(a, b).isNo(); });
  return !distinct;
}

//===----------------------------------------------------------------------===//
// Liveness
//===----------------------------------------------------------------------===//

LiveValues::LiveValues(Operation *scope) : liveness(scope) {
  walkValues(scope, [&](Value value) {
    positions.try_emplace(value, positions.size());
  });
}

SmallVector<Value> LiveValues::sorted(const Liveness::ValueSetT &values) const {
  SmallVector<Value> result(values.begin(), values.end());
  llvm::sort(result, [&](Value left, Value right) {
    return positions.lookup(left) < positions.lookup(right);
  });
  return result;
}

SmallVector<Value> LiveValues::getLiveIn(Block *block) const {
  return sorted(liveness.getLiveIn(block));
}

SmallVector<Value> LiveValues::getLiveOut(Block *block) const {
  return sorted(liveness.getLiveOut(block));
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

llvm::Expected<bool> LiveValues::isDeadAfter(Value value, Operation *op) const {
  Region *home = value.getParentRegion();
  if (!home || !home->findAncestorOpInRegion(*op))
    return misuse(describe(op) + " is outside the region of the value");
  for (; op->getParentRegion() != home; op = op->getParentOp())
    if (!liveness.isDeadAfter(value, op) ||
        llvm::any_of(value.getUsers(),
                     [&](Operation *user) { return mayRunLater(user, op); }))
      return false;
  return liveness.isDeadAfter(value, op);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

static Operation *ifFunction(Operation *op) {
  return isa_and_present<CallableOpInterface>(op) ? op : nullptr;
}

llvm::Expected<Operation *> lathe::getCallee(Operation *op) {
  if (auto call = dyn_cast<CallOpInterface>(op))
    return ifFunction(call.resolveCallable());
  return misuse(describe(op) + " is not a call");
}

Calls::Calls(Operation *scope) {
  SymbolTableCollection symbols;
  scope->walk([&](CallableOpInterface function) { functions[function]; });
  scope->walk([&](CallOpInterface call) {
    Operation *caller = call->getParentOfType<CallableOpInterface>();
    Operation *callee = ifFunction(call.resolveCallableInTable(&symbols));
    if (caller)
      functions[caller].callees.insert(callee);
    if (caller && callee)
      functions[callee].callers.insert(caller);
  });

  const CallGraph graph(scope);
  for (auto scc = llvm::scc_begin(&graph); !scc.isAtEnd(); ++scc) {
    std::vector<Operation *> members;
    for (const CallGraphNode *node : *scc)
      if (!node->isExternal())
        members.push_back(node->getCallableRegion()->getParentOp());
    if (!members.empty())
      components.push_back(std::move(members));
  }
}

llvm::Expected<const Calls::Edges &>
Calls::getEdges(Operation *function) const {
  auto found = functions.find(function);
  if (found == functions.end())
    return misuse(describe(function) + " is not a function");
  return found->second;
}
