//===- Recorder.cpp - Keeps the steps of a run ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/trace/Recorder.h"

using namespace mlir;
using namespace lathe;

void Recorder::start() {
  if (std::exchange(started, true))
    return;
  if (!run.getRoots().empty())
    recording.function = functionAround(run.getRoots().front());
  recording.inputCut =
      !mirror.emplace().start(run.getRoots(), Recording::kInputBudget);
  recording.input = mirror->takeEdits();
  if (recording.inputCut)
    mirror.reset();
}

void Recorder::keep(RecordedStep::Cause cause, std::vector<Edit> edits) {
  NodeId root = std::holds_alternative<Step>(cause) ? stepRoot : 0;
  stepCost += Recording::kRecordCost;
  for (const Edit &edit : edits)
    stepCost += Mirror::kOverhead + edit.text.size();
  if (stepCost <= Recording::kStepBudget)
    return recording.steps.push_back({cause, root, std::move(edits)});
  ++recording.stepsCut;
  mirror.reset();
}

//===----------------------------------------------------------------------===//
// Declines
//===----------------------------------------------------------------------===//

void Recorder::beginAttempt(unsigned pattern, Operation *root) {
  start();
  // The greedy driver begins an iteration by hoisting constants.
  if (std::exchange(newIteration, false) && !run.getPolicy().defersChanges())
    resynchronize();
  compared = false;
  attempts.push_back(
      {0, pattern, mirror ? mirror->lookup(root) : 0, OpSketch(root), {}});
}

void Recorder::notifyMatchFailure(Location loc,
                                  function_ref<void(Diagnostic &)> reason) {
  if (attempts.empty())
    return;
  Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
  reason(diagnostic);
  attempts.back().reason =
      shorten(diagnostic.str(), Recording::kMaxReasonLength);
}

void Recorder::endAttempt(unsigned pattern, bool applied) {
  Decline decline = attempts.pop_back_val();
  bool byUser = !library.getEntries()[pattern].isBuiltIn();
  if (applied || run.hasStopped() || (!byUser && decline.reason.empty()))
    return;
  decline.step = recording.steps.size();
  declineCost += Recording::kRecordCost + decline.reason.size();
  if (recording.stepsCut || declineCost > Recording::kDeclineBudget)
    ++recording.declinesCut;
  else
    recording.declines.push_back(std::move(decline));
}

//===----------------------------------------------------------------------===//
// Announced changes
//===----------------------------------------------------------------------===//

void Recorder::beginStep(const Step &step, Operation *root) {
  start();
  stepRoot = mirror ? mirror->lookup(root) : 0;
  inPattern = step.kind == StepKind::Pattern;
  compared = false;
  if (run.getPolicy().defersChanges() && !recording.stepsCut)
    standing.emplace_back(step.index, mirror ? mirror->checkpoint() : 0);
}

/// Blocks gain and lose arguments without notice, along with their branches.
void Recorder::refreshAround(Operation *op) {
  mirror->refreshWithRegions(op);
  for (Block *successor : op->getSuccessors())
    if (successor)
      mirror->refresh(successor);
}

void Recorder::placeInserted() {
  for (Operation *op : inserted.get())
    if (mirror->place(op))
      refreshAround(op);
  inserted.clear();
}

void Recorder::notifyOperationInserted(Operation *op,
                                       OpBuilder::InsertPoint previous) {
  if (!mirror)
    return;
  mirror->printer.name(op);
  mirror->displace(op);
  if (run.getPolicy().defersChanges() && previous.isSet())
    vacated.insert(previous.getBlock());
  // What is in a new op is found from there. It must not be remembered, since
  // `Region::takeBody` destroys a body without notice.
  Block *block = op->getBlock();
  if (block && (mirror->lookup(block) ||
                (block->getParent() && mirror->lookup(block->getParent()))))
    inserted.insert(op);
  else
    inserted.erase(op);
  // By the end of a step of the driver, the next one has changed the IR.
  if (!inPattern)
    placeInserted();
}

void Recorder::notifyBlockInserted(Block *block, Region *, Region::iterator) {
  if (!mirror)
    return;
  mirror->displace(block);
  if (block->getParent() && mirror->lookup(block->getParent()))
    mirror->place(block);
}

void Recorder::notifyOperationModified(Operation *op) {
  if (!mirror)
    return;
  if (!inPattern && mirror->lookup(op) == stepRoot)
    mirror->rescueFrom(op);
  refreshAround(op);
}

void Recorder::notifyUnreported(Operation *op) { notifyOperationModified(op); }

void Recorder::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (mirror)
    mirror->noteReplacement(op, values);
}

void Recorder::notifyOperationErased(Operation *op) {
  if (!mirror)
    return;
  inserted.erase(op);
  if (run.getPolicy().defersChanges()) {
    if (!inPattern)
      mirror->rescueFrom(op);
    return mirror->hide(op);
  }
  mirror->forget(op);
  mirror->printer.forget(op);
}

void Recorder::notifyBlockErased(Block *block) {
  if (!mirror)
    return;
  if (!inPattern && !run.getPolicy().defersChanges())
    mirror->rescueFrom(block);
  mirror->forget(block);
  mirror->printer.forget(block);
}

void Recorder::endStep(const Step &step) {
  if (!mirror)
    return keep(step, {});
  placeInserted();
  if (inPattern && !run.getPolicy().defersChanges())
    mirror->rescueFromLost();
  // A conversion keeps a block that it has erased, outside of any region.
  for (Block *block : vacated.get())
    if (!block->getParent())
      mirror->forget(block);
  vacated.clear();
  keep(step, mirror->takeEdits());
}

void Recorder::notifyRolledBack(uint64_t firstStep) {
  std::optional<size_t> checkpoint;
  for (; !standing.empty() && standing.back().first >= firstStep;
       standing.pop_back())
    checkpoint = standing.back().second;
  if (!checkpoint)
    return;
  if (!mirror)
    return keep("rollback", {});
  mirror->rollBack(*checkpoint);
  keep("rollback", mirror->takeEdits());
}

//===----------------------------------------------------------------------===//
// Changes without notice
//===----------------------------------------------------------------------===//

void Recorder::resynchronize() {
  if (!mirror)
    return;
  mirror->commit();
  mirror->resynchronize();
  if (std::vector<Edit> edits = mirror->takeEdits(); !edits.empty())
    keep(run.getPolicy().defersChanges() ? "commit" : "driver",
         std::move(edits));
}

void Recorder::endIteration() {
  start();
  resynchronize();
  newIteration = compared = true;
}

void Recorder::finish(Outcome &) {
  if (!compared)
    endIteration();
}
