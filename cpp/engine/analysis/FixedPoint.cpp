//===- FixedPoint.cpp - Keeping states through changes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "engine/run/Run.h"

#include "mlir/Analysis/DataFlow/DeadCodeAnalysis.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace lathe;

// What the solver may be given, in values and ops: any small scope, each scope
// a few times, and a little more for each change.
static constexpr uint64_t kAlwaysAfforded = 128, kFreeSolutions = 4;
static constexpr int64_t kSizePerChange = 4;

static Attribute linkNameOf(Operation *function) {
  return function->getAttr(SymbolTable::getSymbolAttrName());
}

void FixedPoint::record(DataFlowSolver &solver, Operation *scope,
                        function_ref<std::optional<State>(Value)> stateOf) {
  uint64_t size = 0;
  walkValues(scope, [&](Value value) {
    std::optional<State> state = stateOf(value);
    states[value] = state;
    givenUp.erase(value);
    ++size;
  });
  scope->walk([&](Block *block) {
    auto *runs = solver.lookupState<dataflow::Executable>(
        solver.getProgramPointBefore(block));
    if (runs && runs->isLive())
      deadBlocks.erase(block);
    else
      deadBlocks.insert(block);
    size += block->getOperations().size();
  });
  scope->walk([&](Operation *op) {
    if (op == scope || !solver.getConfig().isInterprocedural())
      return;
    if (isa<CallOpInterface>(op))
      walkSymbolRefs(op, [&](SymbolRefAttr ref) {
        llvm::append_range(links[ref.getLeafReference()].results,
                           op->getResults());
      });
    auto function = dyn_cast<CallableOpInterface>(op);
    if (Region *body = function ? function.getCallableRegion() : nullptr;
        body && !body->empty()) {
      Linked &linked = links[linkNameOf(op)];
      llvm::append_range(linked.arguments, body->getArguments());
      linked.bodies.push_back(&body->front());
    }
  });
  if (scopes.insert(scope).second)
    allowance += kFreeSolutions * size;
  else if (size > kAlwaysAfforded)
    allowance -= size;
  solutions[scope] = {size, disturbances};
}

void FixedPoint::reset() {
  states.clear();
  givenUp.clear();
  deadBlocks.clear();
  links.clear();
  solutions.clear();
  staleValues.clear();
  enteredBlocks.clear();
  allowance = 0;
  analysis.forgetStates();
}

//===----------------------------------------------------------------------===//
// Taking states away
//===----------------------------------------------------------------------===//

/// Control may now come to `block` in another way, or with other values.
void FixedPoint::enter(Block *block) {
  ++disturbances;
  llvm::append_range(staleValues, block->getArguments());
  enteredBlocks.push_back(block);
}

void FixedPoint::touchRegions(Operation *op, bool keepInductionVariables) {
  llvm::append_range(staleValues, op->getResults());
  SmallVector<Value> kept;
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op);
      loop && keepInductionVariables)
    kept = loop.getLoopInductionVars().value_or(kept);
  size_t earlier = staleValues.size();
  for (Region &region : op->getRegions())
    if (!region.empty())
      enter(&region.front());
  staleValues.erase(std::remove_if(staleValues.begin() + earlier,
                                   staleValues.end(),
                                   [&](Value value) {
                                     return llvm::is_contained(kept, value);
                                   }),
                    staleValues.end());
}

void FixedPoint::touchCallees(Operation *op) {
  if (links.empty())
    return;
  walkSymbolRefs(op, [&](SymbolRefAttr ref) {
    Linked &linked = links[ref.getLeafReference()];
    ++disturbances;
    staleValues.append(std::exchange(linked.arguments, {}));
    enteredBlocks.append(std::exchange(linked.bodies, {}));
  });
}

void FixedPoint::touchCallers(Operation *function) {
  if (auto linked = links.find(linkNameOf(function)); linked != links.end())
    staleValues.append(std::exchange(linked->second.results, {}));
}

/// Notes all that depends directly on `op` and on the states of its operands.
void FixedPoint::touch(Operation *op) {
  touchRegions(op, /*keepInductionVariables=*/false);
  for (Block *successor : op->getSuccessors())
    if (successor)
      enter(successor);
  if (isa<CallOpInterface>(op))
    touchCallees(op);
  Operation *parent = op->getParentOp();
  if (!parent || op->getNextNode() || op->getNumSuccessors())
    return;
  if (isa<CallableOpInterface>(parent))
    touchCallers(parent);
  else if (isa<RegionBranchOpInterface>(parent))
    touchRegions(parent, /*keepInductionVariables=*/true);
  else
    llvm::append_range(staleValues, parent->getResults());
}

void FixedPoint::update(Operation *op, bool) {
  // Even an entry state may depend on a type.
  for (Value result : op->getResults())
    givenUp.erase(result);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      update(&block);
  touch(op);
  touchCallees(op);
  if (isa<CallableOpInterface>(op))
    touchCallers(op);
}

void FixedPoint::update(Block *block) {
  for (Value argument : block->getArguments())
    givenUp.erase(argument);
  enter(block);
}

void FixedPoint::forget(Operation *op) {
  // With fewer ways in, a state holds still but may be too wide.
  disturbances += op->getNumSuccessors() || isa<CallOpInterface>(op);
  for (Value result : op->getResults()) {
    states.erase(result);
    givenUp.erase(result);
  }
}

void FixedPoint::forget(Block *block) {
  deadBlocks.erase(block);
  for (Value argument : block->getArguments()) {
    states.erase(argument);
    givenUp.erase(argument);
  }
}

/// What has no state already has passed that on, so this ends soon.
void FixedPoint::propagate() {
  while (!staleValues.empty() || !enteredBlocks.empty()) {
    if (!enteredBlocks.empty()) {
      if (Block *block = enteredBlocks.pop_back_val(); deadBlocks.erase(block))
        for (Operation &op : *block)
          touch(&op);
    } else if (Value value = staleValues.pop_back_val();
               !givenUp.contains(value) && states.erase(value)) {
      for (Operation *user : value.getUsers())
        touch(user);
    }
  }
}

//===----------------------------------------------------------------------===//
// Bringing states back
//===----------------------------------------------------------------------===//

/// Gives `wanted` a state. Returns false if that takes the solver.
bool FixedPoint::recompute(Value wanted, bool mayApproximate) {
  Verifier verifier(wanted.getContext());
  DenseSet<Operation *> waiting;
  SmallVector<Value> stack{wanted};
  auto isMissing = [&](Value value) { return !states.contains(value); };
  while (!stack.empty()) {
    Value value = stack.back();
    if (!value || !value.getParentBlock())
      return false;
    if (deadBlocks.contains(value.getParentBlock()))
      states.try_emplace(value);
    if (!isMissing(value)) {
      stack.pop_back();
      continue;
    }
    Operation *op = value.getDefiningOp();
    bool isLocal = op && !isa<RegionBranchOpInterface, CallOpInterface>(op);
    if (isLocal && llvm::any_of(op->getOperands(), isMissing)) {
      // An op that is reached again before its operands are done is on a cycle.
      if ((isLocal = waiting.insert(op).second)) {
        llvm::append_range(stack, op->getOperands());
        continue;
      }
    }
    if (!isLocal) {
      std::optional<State> state =
          mayApproximate ? analysis.getEntryState(value) : std::nullopt;
      if (!state)
        return false;
      states[value] = state;
      givenUp.insert(value);
      ++disturbances;
      continue;
    }

    ForwardAnalysis::States operands;
    for (Value operand : op->getOperands())
      if (std::optional<State> state = states.at(operand))
        operands.push_back(*state);
    std::optional<ForwardAnalysis::States> results;
    if (operands.size() == op->getNumOperands() &&
        (verifier.check(op->getLoc(), [&] { return verifiesAlone(op); }) ||
         !(results = analysis.visitOperation(op, operands))))
      return false;
    for (OpResult result : op->getResults())
      states.try_emplace(
          result, results ? std::optional((*results)[result.getResultNumber()])
                          : std::nullopt);
  }
  return true;
}

llvm::Expected<std::optional<FixedPoint::State>>
FixedPoint::lookup(Value value, Operation *scope) {
  catchUp();
  propagate();
  if (scopes.contains(scope)) {
    Solution last = solutions.at(scope);
    bool canAfford =
        last.size <= kAlwaysAfforded ||
        allowance + kSizePerChange * int64_t(numChanges) >= int64_t(last.size);
    if (!(canAfford && last.disturbances != disturbances) &&
        recompute(value, /*mayApproximate=*/!canAfford && Run::current()))
      return states.lookup(value);
  }
  if (llvm::Error error = checkAnalyzable(scope))
    return error;
  solve(scope);
  return states.lookup(value);
}
