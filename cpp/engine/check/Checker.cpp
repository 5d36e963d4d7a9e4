//===- Checker.cpp - Is the IR valid, and who broke it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Checker.h"

#include "engine/run/Ancestry.h"

using namespace mlir;
using namespace lathe;

Checker::Checker(Run &run, Extent extent)
    : run(run), extent(extent), stepwise(extent >= Extent::Everything),
      full(stepwise && run.getChecks() == Checks::Full) {}

llvm::Error Checker::admit() {
  if (extent != Extent::StepsAndResult)
    for (Operation *root : run.getRoots())
      if (std::optional<Complaint> complaint = run.getVerifier().verify(root))
        return invalidInput(*complaint);
  return llvm::Error::success();
}

void Checker::survey(Operation *op) {
  blame.survey(op);
  if (stepwise)
    stepCheck.survey(op);
}

//===----------------------------------------------------------------------===//
// Following a step
//===----------------------------------------------------------------------===//

void Checker::beginStep(const Step &step, Operation *root) {
  blame.beginStep(step);
  stepCheck.beginStep(
      stepwise && (step.byUser || (full && step.kind == StepKind::Pattern)),
      root);
  lastReplaced.reset();
  unverified = true;
}

void Checker::notifyOperationInserted(Operation *op,
                                      OpBuilder::InsertPoint previous) {
  blame.touched(op);
  if (stepwise)
    stepCheck.inserted(op, previous.getBlock());
}

void Checker::notifyOperationModified(Operation *op) {
  blame.touched(op);
  if (stepwise)
    stepCheck.modified(op);
}

void Checker::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (!stepwise)
    return;
  stepCheck.replaced(op, values);
  lastReplaced = {OpSketch(op), op};
}

void Checker::notifyOperationErased(Operation *op) {
  blame.erased(op);
  if (!stepwise)
    return;
  stepCheck.erased(op);
  if (lastReplaced && lastReplaced->next == op)
    lastReplaced->next = op->getNextNode();
}

void Checker::notifyBlockInserted(Block *block, Region *previous,
                                  Region::iterator) {
  if (stepwise)
    stepCheck.inserted(block, previous);
}

void Checker::notifyBlockErased(Block *block) {
  if (stepwise)
    stepCheck.erased(block);
}

void Checker::notifyUnreported(Operation *op) {
  notifyOperationModified(op);
  const Step &step = blame.lastStep();
  std::vector<Event> &events = run.getOutcome().events;
  auto [entry, isNew] =
      unreportedEvents.try_emplace(step.pattern, events.size());
  if (isNew)
    run.record({"unreported-change", step, {OpSketch(op)}});
  else
    ++events[entry->second].count;
  userFailedToReport |= step.byUser;
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

void Checker::verifyRoots(std::optional<Step> culprit) {
  unverified = false;
  for (Operation *root : run.getRoots())
    if (std::optional<Complaint> complaint = run.getVerifier().verify(root))
      return report(*complaint, root, culprit);
}

void Checker::endStep(const Step &step) {
  blame.lastStep() = step;
  if (!stepwise || step.kind != StepKind::Pattern || run.hasStopped())
    return;
  std::optional<Complaint> doubt;
  if (step.byUser)
    doubt = run.getVerifier().check(step.root.loc,
                                    [&] { return stepCheck.looksValid(); });
  // An op's own verifier is never wrong, also about IR outside the roots.
  if (doubt && !doubt->message.empty())
    report(*doubt, nullptr, step);
  else if (full || doubt)
    verifyRoots(step);
  stepCheck.endStep();
}

void Checker::beginAttempt(unsigned, Operation *) {
  if (unverified && !run.hasStopped())
    verifyRoots(blame.lastStep());
}

void Checker::endIteration() {
  if (stepwise)
    stepCheck.dropCaches(run.getRoots());
  if (full)
    beginAttempt(0, nullptr);
}

void Checker::checkOuterSymbols(Operation *root) {
  if (root->hasTrait<OpTrait::SymbolTable>() || isTopLevel(root))
    return;
  SymbolTableCollection tables;
  root->walk([&](SymbolUserOpInterface user) {
    std::optional<Complaint> complaint;
    if (blame.hasNewSymbolUse(user))
      complaint = run.getVerifier().check(user.getLoc(), [&] {
        return succeeded(user.verifySymbolUses(tables));
      });
    if (!complaint)
      return WalkResult::advance();
    // Unless the input was part of a whole, the caller may yet declare it.
    bool fatal =
        run.getChecks() == Checks::Full || extent == Extent::StepsAndResult;
    run.record({fatal ? "invalid-ir" : "unresolved-symbol",
                blame.findCulprit(user),
                {OpSketch(user)},
                {complaint->message}});
    if (fatal)
      run.stop(StopReason::InvalidIR);
    return WalkResult::interrupt();
  });
}

void Checker::finish(Outcome &) {
  auto isOver = [&] { return run.getStopReason() >= StopReason::InvalidIR; };
  if (extent == Extent::Input || isOver())
    return;
  stepCheck.beginStep(false);
  lastReplaced.reset();
  if (unverified || run.getHost().hasCalledBack())
    verifyRoots(std::nullopt);
  for (Operation *root : run.getRoots())
    if (blame.hasNewSymbolUses() && !isOver())
      checkOuterSymbols(root);
  if (userFailedToReport && run.getChecks() == Checks::Full)
    run.stop(StopReason::UnreportedChange);
}

//===----------------------------------------------------------------------===//
// Reporting
//===----------------------------------------------------------------------===//

/// A diagnostic has only a location, which many ops may share.
static Operation *findFaultyOp(Operation *root, Location loc) {
  Operation *first = nullptr, *failing = nullptr;
  SymbolTableCollection tables;
  auto isSound = [&](Operation *op) {
    auto user = dyn_cast<SymbolUserOpInterface>(op);
    return !llvm::is_contained(op->getOperands(), Value()) &&
           verifiesAlone(op) &&
           (!user || succeeded(user.verifySymbolUses(tables)));
  };
  root->walk([&](Operation *op) {
    if (op->getLoc() != loc)
      return WalkResult::advance();
    first = first ? first : op;
    if (isSound(op))
      return WalkResult::advance();
    failing = op;
    return WalkResult::interrupt();
  });
  return failing ? failing : first ? first : root;
}

void Checker::report(const Complaint &complaint, Operation *root,
                     std::optional<Step> culprit) {
  Event event{"invalid-ir"};
  OpOperand *use =
      root && StringRef(complaint.message).contains("does not dominate")
          ? findUndominatedUse(root)
          : nullptr;
  Operation *op = nullptr;
  if (use) {
    op = use->getOwner();
    event = explainDominance(*use, stepCheck.getPlaced(), lastReplaced);
  } else {
    op = root ? root : topOf(run.getRoots().front());
    run.getVerifier().check(
        complaint.loc, [&] { return op = findFaultyOp(op, complaint.loc); });
    event.ops.emplace_back(op).loc = complaint.loc;
    event.details.push_back(complaint.message);
    llvm::append_range(event.details, complaint.notes);
  }
  event.step = culprit ? culprit : blame.findCulprit(op);
  run.record(std::move(event));
  run.stop(StopReason::InvalidIR);
}
