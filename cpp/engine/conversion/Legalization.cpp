//===- Legalization.cpp - How each op was legalized -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Legalization.h"

#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

Legalization *LegalizationRecorder::currentNode() {
  if (open.empty())
    return top ? &*top : nullptr;
  std::vector<Legalization> &nodes = open.back().attempt->generated;
  return nodes.empty() ? nullptr : &nodes.back();
}

//===----------------------------------------------------------------------===//
// Attempts
//===----------------------------------------------------------------------===//

void LegalizationRecorder::begin(Legalization &node) {
  open.push_back({&node.attempts.emplace_back(), &node, made.size(),
                  applied.size(), run.getNumSteps()});
}

void LegalizationRecorder::discardFrom(size_t numMade) {
  for (; made.size() > numMade; made.pop_back())
    didDiscard(made.back().address);
}

void LegalizationRecorder::end(bool succeeded) {
  if (succeeded)
    settle(currentNode());
  Open last = open.pop_back_val();
  Attempt &attempt = *last.attempt;
  if (attempt.result == Attempt::Applied && attempt.pattern)
    applied.push_back(*attempt.pattern);
  last.node->legalized = succeeded;
  if (succeeded) {
    if (!open.empty())
      open.back().irreversible |= last.irreversible;
    return;
  }

  if (attempt.result == Attempt::Applied) {
    attempt.result = Attempt::RolledBack;
    for (const Made &entry : llvm::drop_begin(made, last.numMade))
      if (entry.name && entry.pattern == attempt.pattern &&
          !llvm::is_contained(attempt.made, *entry.name))
        attempt.made.push_back(*entry.name);
  }
  discardFrom(last.numMade);
  run.notifyRolledBack(last.numSteps);
  while (applied.size() > last.numApplied)
    --run.getOutcome().counts[applied.pop_back_val()].applied;
  if (last.irreversible) {
    stuck = true;
    run.stop(StopReason::NotLegalized);
  }
}

void LegalizationRecorder::beginPattern(Operation *op) {
  closeFolds(op);
  begin(*currentNode());
}

void LegalizationRecorder::endPattern(bool succeeded) {
  // The driver ends a pattern twice if it applied and was then rolled back.
  if (std::exchange(endsAgain, false))
    return;
  closeFolds(nullptr);
  endsAgain = !succeeded && current().result == Attempt::Applied;
  end(succeeded);
}

//===----------------------------------------------------------------------===//
// Folds
//===----------------------------------------------------------------------===//

// The driver announces no fold. One shows by the constants that it inserts, by
// its op having been replaced, or by the same question being asked again.

void LegalizationRecorder::inserted(Operation *op) {
  bool underWay =
      !open.empty() && (open.back().running ||
                        (!current().pattern && current().generated.empty()));
  if (!underWay) {
    begin(*currentNode());
    current().result = Attempt::Applied;
    current().step = run.getNumSteps();
  }
  made.push_back({op, op->getName(), current().pattern});
}

void LegalizationRecorder::inserted(Block *block) {
  made.push_back({block, std::nullopt, std::nullopt});
}

void LegalizationRecorder::closeFolds(Operation *next) {
  while (!open.empty() && !current().pattern &&
         current().result == Attempt::Applied) {
    bool holds = state && state->isReplaced(open.back().node->address);
    if (holds && llvm::any_of(llvm::drop_begin(made, open.back().numMade),
                              [&](const Made &entry) {
                                return entry.address == next && !entry.pattern;
                              }))
      return;
    end(holds);
  }
}

void LegalizationRecorder::noteFold(Legalization &node) {
  node.legalized = true;
  node.attempts.push_back(
      {std::nullopt, Attempt::Applied, {}, run.getNumSteps()});
  static_cast<RewriterBase::Listener &>(run).notifyOperationModified(
      node.address);
}

void LegalizationRecorder::settle(Legalization *node) {
  if (node && !node->legalized && state && state->isReplaced(node->address))
    noteFold(*node);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void LegalizationRecorder::beginQuery(Operation *op) {
  closeFolds(op);
  Legalization *node = currentNode();
  settle(node);
  bool again = node && node->address == op && !node->legalized;
  numRepeats = again ? numRepeats + 1 : 0;
}

void LegalizationRecorder::endQuery(Operation *op, Legality legality) {
  bool legal = legality == Legality::Legal;
  if (numRepeats) {
    // A partial conversion also asks again about an op that it gave up on.
    if (legal)
      noteFold(*currentNode());
    return;
  }
  if (open.empty()) {
    closeTop();
    if (legal)
      return;
  }
  Legalization node{OpSketch(op), legality, legal};
  node.address = op;
  if (!legal) {
    if (Operation *parent = op->getParentOp())
      node.parent = parent->getName();
    node.isTerminator = op->hasTrait<OpTrait::IsTerminator>();
  }
  if (open.empty()) {
    top = std::move(node);
    return;
  }
  // Only a trace shows the ops before the one that made an attempt fail.
  std::vector<Legalization> &generated = current().generated;
  if (!keepAll)
    generated.clear();
  generated.push_back(std::move(node));
}

static bool isSetback(const Attempt &attempt) {
  return attempt.pattern && attempt.result != Attempt::Declined;
}

void LegalizationRecorder::closeTop() {
  if (!top)
    return;
  applied.clear();
  changed |= top->legalized;
  if (!top->legalized) {
    unlegalized.insert(top->address);
    auto setback = llvm::find_if(top->attempts, isSetback);
    if (setback != top->attempts.end()) {
      auto similar = llvm::find_if(rolledBack, [&](const Legalization &known) {
        return known.op.name == top->op.name &&
               llvm::find_if(known.attempts, isSetback)->pattern ==
                   setback->pattern;
      });
      if (similar == rolledBack.end())
        rolledBack.push_back(*top);
      else
        ++similar->count;
    }
  }
  if (keepAll)
    all.push_back(std::move(*top));
  top.reset();
}

void LegalizationRecorder::finish(bool failed) {
  if (failed)
    state.reset();
  closeFolds(nullptr);
  settle(currentNode());
  if (failed && top && !top->legalized && (stuck || !run.hasStopped())) {
    failure = std::move(top);
    top.reset();
    if (keepAll)
      all.push_back(*failure);
  }
  closeTop();
  state.reset();
  if (failed) {
    discardFrom(0);
    run.notifyRolledBack(0);
  }
}

std::string LegalizationRecorder::describePlace() const {
  if (!top)
    return {};
  std::string where = describe(top->op.loc);
  return " on '" + top->op.name.getStringRef().str() +
         (where.empty() ? "'" : "' at " + where);
}
