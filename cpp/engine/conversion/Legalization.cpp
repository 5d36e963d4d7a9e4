//===- Legalization.cpp - How each op was legalized -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Legalization.h"

#include "engine/analysis/Changes.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

const Target::Rule &Target::ruleFor(OperationName name) const {
  if (auto own = ops.find(name); own != ops.end())
    return own->second;
  auto shared = dialects.find(name.getDialectNamespace());
  return shared != dialects.end() ? shared->second : unknown;
}

//===----------------------------------------------------------------------===//
// Attempts
//===----------------------------------------------------------------------===//

void Legalization::begin() {
  open.push_back(
      {current().asked, made.size(), applied.size(), run.getNumSteps()});
}

void Legalization::discardFrom(size_t numMade) {
  for (; made.size() > numMade; made.pop_back())
    didDiscard(made.back().address);
}

void Legalization::end(bool succeeded) {
  if (succeeded)
    settle();
  Attempt last = std::move(current());
  open.pop_back();
  current().legalized = succeeded;
  current().irreversible |= succeeded && last.irreversible;

  std::optional<uint64_t> step;
  SmallVector<OperationName, 0> lost;
  if (last.result == Applied) {
    step = last.numSteps;
    if (last.pattern)
      applied.push_back(*last.pattern);
  }
  if (last.result == Applied && !succeeded) {
    last.result = RolledBack;
    for (const Made &entry : llvm::drop_begin(made, last.numMade))
      if (entry.name && entry.pattern == last.pattern &&
          !llvm::is_contained(lost, *entry.name))
        lost.push_back(*entry.name);
  }
  static const char *const results[] = {"applied", "declined", "rolled-back",
                                        "left-root"};
  if (last.pattern || step)
    events.add("AttemptEnded", results[last.result], last.reason, step, lost);
  if (succeeded)
    return;

  hadSetback |= !depth() && last.pattern && last.result != Declined;
  discardFrom(last.numMade);
  run.notifyRolledBack(last.numSteps);
  while (applied.size() > last.numApplied)
    --run.getOutcome().counts[applied.pop_back_val()].applied;
  if (last.irreversible) {
    stuck = true;
    run.stop(StopReason::NotLegalized);
  }
}

void Legalization::beginPattern(Operation *op) {
  closeFolds(op);
  begin();
}

void Legalization::setPattern(unsigned pattern) {
  Operation *root = current().root;
  current().pattern = pattern;
  events.add("AttemptBegan", PatternIndex(pattern), OpSketch(root), root);
}

void Legalization::endPattern(bool succeeded) {
  // The driver ends a pattern twice if it applied and was then rolled back.
  if (std::exchange(endsAgain, false))
    return;
  closeFolds(nullptr);
  endsAgain = !succeeded && current().result == Applied;
  end(succeeded);
}

//===----------------------------------------------------------------------===//
// Folds
//===----------------------------------------------------------------------===//

// The driver announces no fold. One shows by the constants that it inserts, by
// its op having been replaced, or by the same question being asked again.

void Legalization::beginFold() {
  begin();
  current().result = Applied;
  events.add("AttemptBegan", std::optional<PatternIndex>(),
             OpSketch(current().root), current().root);
}

void Legalization::inserted(Operation *op) {
  bool underWay = depth() && (current().running ||
                              (!current().pattern && !current().asked));
  if (!underWay)
    beginFold();
  made.emplace_back(op, current().pattern);
}

void Legalization::closeFolds(Operation *next) {
  while (depth() && !current().pattern && current().result == Applied) {
    bool holds = state && state->isReplaced(current().root);
    if (holds && llvm::any_of(llvm::drop_begin(made, current().numMade),
                              [&](const Made &entry) {
                                return entry.address == next && !entry.pattern;
                              }))
      return;
    end(holds);
  }
}

void Legalization::noteFold() {
  beginFold();
  static_cast<RewriterBase::Listener &>(run).notifyOperationModified(
      current().root);
  end(/*succeeded=*/true);
}

void Legalization::settle() {
  Operation *op = current().asked;
  if (op && !current().legalized && state && state->isReplaced(op))
    noteFold();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void Legalization::beginQuery(Operation *op) {
  closeFolds(op);
  settle();
  bool again = current().asked == op && !current().legalized;
  numRepeats = again ? numRepeats + 1 : 0;
  if (again)
    changeListener().notifyOperationModified(op);
}

void Legalization::endQuery(Operation *op, Legality legality) {
  bool legal = legality == Legality::Legal;
  if (numRepeats) {
    // A partial conversion also asks again about an op that it gave up on.
    if (legal)
      noteFold();
    return;
  }
  if (!depth()) {
    closeTop(/*failed=*/false);
    if (legal)
      return;
    top.emplace(op);
  }
  current().asked = op;
  current().legalized = legal;
  if (legal && !keepAll)
    return;
  static const char *const legalities[] = {"legal", "illegal",
                                           "dynamically-illegal", "unknown"};
  Operation *parent = op->getParentOp();
  events.add("Asked", OpSketch(op), legalities[static_cast<int>(legality)],
             parent ? parent->getName().getIdentifier() : StringAttr(),
             run.getTraits().of(op).terminator);
}

void Legalization::closeTop(bool failed) {
  if (!top)
    return;
  Attempt &input = open.front();
  run.getOutcome().changed |= input.legalized;
  if (failed)
    events.add("LegalizationFailed");
  else if (!input.legalized)
    unlegalized.insert(input.asked);
  if (keepAll || failed || (hadSetback && !input.legalized))
    run.getOutcome().events.append(events);
  top.reset();
  input.asked = nullptr;
  events.clear();
  numMadeOps += llvm::count_if(
      made, [](const Made &entry) { return entry.name.has_value(); });
  made.clear();
  applied.clear();
  hadSetback = false;
}

void Legalization::finish(bool failed) {
  if (failed)
    state.reset();
  closeFolds(nullptr);
  settle();
  closeTop(failed && !open.front().legalized && (stuck || !run.hasStopped()));
  state.reset();
  if (failed)
    run.notifyRolledBack(0);
}

std::string Legalization::describePlace() const {
  if (!top)
    return {};
  std::string where = describe(top->loc);
  return " on '" + top->name.getStringRef().str() +
         (where.empty() ? "'" : "' at " + where);
}
