//===- Checker.cpp - Finds invalid IR and who made it ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Checker.h"

#include "engine/run/Ancestry.h"
#include "engine/run/Screen.h"

using namespace mlir;
using namespace lathe;

Checker::Checker(Run &run, bool stepwise)
    : run(run), stepwise(stepwise),
      full(stepwise && run.getChecks() == Checks::Full) {}

//===----------------------------------------------------------------------===//
// Following a step
//===----------------------------------------------------------------------===//

void Checker::beginStep(const Step &step, Operation *root) {
  steps.push_back(step);
  if (steps.size() > run.getMemorySpan()) {
    while (!touches.empty() && touches.front().second == steps.front().index)
      touches.pop_front();
    steps.pop_front();
  }
  local.beginStep(stepwise &&
                      (step.byUser || (full && step.kind == StepKind::Pattern)),
                  root);
  vacancy.reset();
  unverified = true;
}

void Checker::notifyOperationInserted(Operation *op,
                                      OpBuilder::InsertPoint previous) {
  log(op);
  if (stepwise)
    local.inserted(op, previous.getBlock());
}

void Checker::notifyOperationModified(Operation *op) {
  log(op);
  if (stepwise)
    local.modified(op);
}

void Checker::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (!stepwise)
    return;
  local.replaced(op, values);
  vacancy = {OpSketch(op), op};
}

void Checker::notifyOperationErased(Operation *op) {
  if (!stepwise)
    return;
  local.erased(op);
  if (vacancy && vacancy->next == op)
    vacancy->next = op->getNextNode();
}

void Checker::notifyBlockInserted(Block *block, Region *previous,
                                  Region::iterator) {
  if (stepwise)
    local.inserted(block, previous);
}

void Checker::notifyBlockErased(Block *block) {
  if (stepwise)
    local.erased(block);
}

void Checker::notifyUnreported(Operation *op) {
  notifyOperationModified(op);
  std::vector<Event> &events = run.getOutcome().events;
  auto [entry, isNew] =
      unreportedEvents.try_emplace(steps.back().pattern, events.size());
  if (isNew)
    run.record({"unreported-change", steps.back(), {OpSketch(op)}});
  else
    ++events[entry->second].count;
  if (run.getChecks() == Checks::Full && steps.back().byUser)
    run.markFailed();
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

std::optional<Checker::Fault> Checker::findFault() {
  unverified = false;
  for (Operation *root : run.getRoots())
    if (std::optional<Complaint> complaint = run.getVerifier().verify(root))
      return Fault{root, std::move(*complaint)};
  return std::nullopt;
}

bool Checker::verifyLastStep() {
  std::optional<Fault> fault = findFault();
  if (fault)
    report(*fault, steps.back());
  return !fault;
}

/// Only the whole IR tells whether such a step did harm. We verify it for as
/// long as the total cost stays linear, and after that only at the end.
void Checker::checkFarReachingStep() {
  spent += run.getInputSize() + run.getGrowth();
  if (spent > 200'000 + 4 * run.getInputSize())
    return;
  if (local.changedControlFlow() && !suspect)
    return (void)verifyLastStep();
  // Dangling symbols crash nothing, and a later step may yet mend them.
  if (!findFault())
    suspect.reset();
  else if (!suspect)
    suspect = steps.back();
  unverified = suspect.has_value();
}

void Checker::endStep(const Step &step) {
  steps.back() = step;
  if (!stepwise || step.kind != StepKind::Pattern || run.hasStopped())
    return;
  if (!step.byUser)
    return (void)(full && verifyLastStep());

  std::optional<Complaint> doubt = run.getVerifier().check(
      step.root.loc, [&] { return local.looksValid(!run.isInputVerified()); });
  // An op's own verifier is never wrong, also about IR outside the roots. And
  // verifying everything may meet the same assertion on another thread.
  if (doubt && !doubt->message.empty())
    return report({nullptr, *doubt}, step);
  if (full || doubt) {
    if (verifyLastStep() && doubt)
      local.dropCaches();
  } else if (local.changedControlFlow() || local.changedSymbols()) {
    checkFarReachingStep();
  }
}

void Checker::beginAttempt(unsigned, Operation *) {
  if (unverified && !run.hasStopped())
    verifyLastStep();
}

void Checker::endIteration() {
  local.dropCaches();
  if (full)
    beginAttempt(0, nullptr);
}

void Checker::finish(Outcome &outcome) {
  if ((!unverified && (run.isInputVerified() || !steps.empty())) || reported ||
      run.getHost().hasRaised() || run.hasRefused())
    return;
  local.beginStep(false);
  vacancy.reset();
  std::optional<Fault> fault = findFault();
  if (fault && steps.empty())
    run.refuse(invalidInput(fault->complaint));
  else if (fault)
    report(*fault, suspect);
}

//===----------------------------------------------------------------------===//
// Blame
//===----------------------------------------------------------------------===//

bool Checker::mayBeInherited(const Fault &fault) {
  return fault.root && !run.isInputVerified() &&
         !run.getVerifier().check(fault.complaint.loc,
                                  [&] { return Screen::passes(fault.root); });
}

std::optional<Step> Checker::lastStepNear(Operation *op) {
  auto lastStepOn = [&](ArrayRef<Operation *> ops) -> std::optional<Step> {
    llvm::SmallPtrSet<Operation *, 8> wanted(ops.begin(), ops.end());
    for (auto [touched, index] : llvm::reverse(touches))
      if (const Step &step = steps[index - steps.front().index];
          step.kind == StepKind::Pattern && wanted.contains(touched))
        return step;
    return std::nullopt;
  };
  SmallVector<Operation *> producers, children, ancestors;
  for (Value operand : op->getOperands())
    if (operand && operand.getDefiningOp())
      producers.push_back(operand.getDefiningOp());
  for (Region &region : op->getRegions())
    llvm::append_range(children, llvm::make_pointer_range(region.getOps()));
  for (Operation *parent = op; (parent = parent->getParentOp());)
    ancestors.push_back(parent);
  for (ArrayRef<Operation *> ring : {ArrayRef(op), ArrayRef(producers),
                                     ArrayRef(children), ArrayRef(ancestors)})
    if (std::optional<Step> step = lastStepOn(ring))
      return step;

  // Nothing near the op was touched. A name is only certain if it is the one.
  std::optional<Step> only;
  for (const Step &step : steps) {
    if (step.kind != StepKind::Pattern)
      continue;
    if (only && only->pattern != step.pattern)
      return std::nullopt;
    only = step;
  }
  return only;
}

/// A diagnostic has only a location, which many ops may share.
static Operation *findFaultyOp(Operation *root, Location loc) {
  Operation *first = nullptr, *failing = nullptr;
  root->walk([&](Operation *op) {
    if (op->getLoc() != loc)
      return WalkResult::advance();
    first = first ? first : op;
    if (!llvm::is_contained(op->getOperands(), Value()) &&
        (!op->isRegistered() || succeeded(op->getName().verifyInvariants(op))))
      return WalkResult::advance();
    failing = op;
    return WalkResult::interrupt();
  });
  return failing ? failing : first ? first : root;
}

void Checker::report(const Fault &fault, std::optional<Step> culprit) {
  const Complaint &complaint = fault.complaint;
  Event event{"invalid-ir"};
  OpOperand *use =
      fault.root && StringRef(complaint.message).contains("does not dominate")
          ? findUndominatedUse(fault.root)
          : nullptr;
  Operation *op = nullptr;
  if (use) {
    op = use->getOwner();
    event = explainDominance(*use, local.getPlaced(), vacancy);
  } else {
    op = fault.root ? fault.root : topOf(run.getRoots().front());
    run.getVerifier().check(
        complaint.loc, [&] { return op = findFaultyOp(op, complaint.loc); });
    event.ops.emplace_back(op).loc = complaint.loc;
    event.details.push_back(complaint.message);
    llvm::append_range(event.details, complaint.notes);
  }
  if (!use && mayBeInherited(fault))
    event.kind = "invalid-ir-or-input";
  else
    event.step = culprit ? culprit : lastStepNear(op);
  run.record(std::move(event));
  reported = true;
  run.stop();
}
