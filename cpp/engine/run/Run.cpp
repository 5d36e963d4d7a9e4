//===- Run.cpp - One call of a driver -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Run.h"

#include "engine/run/Ancestry.h"
#include "engine/run/Screen.h"
#include "engine/run/Snapshot.h"
#include "engine/support/Text.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

static thread_local Run *innermostRun = nullptr;

Run::Run(Host &host, const void *library, unsigned numPatterns, Checks checks,
         bool atomic)
    : host(host), library(library), checks(checks), atomic(atomic) {
  outcome.counts.resize(numPatterns);
}

Run::~Run() = default;

Run *Run::current() { return innermostRun; }

void Run::addObserver(Observer &observer) {
  observers.push_back(&observer);
  if (observer.wantsAttempts())
    attemptObservers.push_back(&observer);
}

//===----------------------------------------------------------------------===//
// Before and after
//===----------------------------------------------------------------------===//

namespace {
/// Large IR does not fit the cache, so one walk serves all who read the input.
struct Intake {
  /// Returns false if the IR is too deep for MLIR to walk.
  bool read(Operation *op, unsigned depth = 0) {
    if (depth >= kMaxDepth && op->getNumRegions())
      return false;
    if (depth)
      belowRoots.push_back(op);
    if (onInput)
      onInput(op);
    if (snapshot)
      snapshot->record(op, /*isRoot=*/!depth);
    if (screen)
      screen->enter(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Operation &nested : block)
          if (!read(&nested, depth + 1))
            return false;
    if (screen)
      screen->leave();
    return true;
  }

  function_ref<void(Operation *)> onInput;
  Snapshot *snapshot = nullptr;
  std::optional<Screen> screen;
  std::vector<Operation *> belowRoots;
};
} // namespace

llvm::Error Run::prepare() {
  Intake intake;
  if (onInput)
    intake.onInput = onInput;
  if (atomic)
    intake.snapshot = (snapshot = std::make_unique<Snapshot>(host)).get();
  if (checks == Checks::Default)
    intake.screen.emplace();
  for (Operation *root : roots) {
    for (Run *run = outer; run; run = run->outer)
      if (llvm::any_of(run->roots, [top = topOf(root)](Operation *busy) {
            return topOf(busy) == top;
          }))
        return misuse("a driver is already running on this IR; call the next "
                      "one after it returns, or on a clone");
    if (!intake.read(root))
      return tooDeep();
  }
  inputSize = intake.belowRoots.size();

  if (intake.screen && inputSize > kScreenAbove &&
      !verifier->check(roots.front()->getLoc(),
                       [&] { return intake.screen->passes(); }))
    inputVerified = false;
  else if (checks != Checks::Off)
    for (Operation *root : roots)
      if (std::optional<Complaint> complaint = verifier->verify(root))
        return invalidInput(*complaint);

  for (Operation *op : intake.belowRoots)
    for (Observer *observer : observers)
      observer->survey(op);
  return llvm::Error::success();
}

llvm::Expected<Outcome> Run::execute(ArrayRef<Operation *> ops,
                                     function_ref<void()> driver) {
  roots.assign(ops.begin(), ops.end());
  pinned.append(roots);
  verifier.emplace(roots.front()->getContext());
  outer = innermostRun;
  llvm::SaveAndRestore active(innermostRun, this);
  if (llvm::Error error = prepare())
    return error;

  driver();
  closeStep();
  // Python verifiers still have to look at the result.
  host.muteCallbacks(false);
  outcome.changed |= numSteps != 0;
  for (Observer *observer : observers)
    observer->finish(outcome);

  outcome.converged &= !stopped;
  if (snapshot && (failed || host.hasRaised())) {
    snapshot->restore();
    outcome.changed = false;
  }
  if (refusal)
    return misuse(*refusal);
  return std::move(outcome);
}

void Run::notifyRolledBack(uint64_t firstStep) {
  if (firstStep == numSteps)
    return;
  closeStep();
  for (Observer *observer : observers)
    observer->notifyRolledBack(firstStep);
}

void Run::endIteration() {
  closeStep();
  for (Observer *observer : observers)
    observer->endIteration();
  poll();
}

//===----------------------------------------------------------------------===//
// Stopping
//===----------------------------------------------------------------------===//

void Run::poll() {
  sincePoll = 0;
  host.pollSignals();
}

void Run::stop(bool failure) {
  failed |= failure;
  stopped = true;
  host.muteCallbacks(true);
}

void Run::refuse(llvm::Error error) {
  std::string message = llvm::toString(std::move(error));
  if (!refusal)
    refusal = std::move(message);
  stop();
}

LogicalResult Run::bailOut(PatternRewriter &rewriter) {
  return halt ? halt(rewriter) : failure();
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

LogicalResult Run::attempt(unsigned pattern, bool byUser, Operation *root,
                           PatternRewriter &rewriter,
                           function_ref<LogicalResult()> body) {
  closeStep();
  for (Observer *observer : attemptObservers)
    observer->beginAttempt(pattern, root);

  bool applied = false;
  if (!stopped) {
    // A conversion pattern may ask the driver to legalize other ops.
    llvm::SaveAndRestore active(currentAttempt,
                                std::optional(Attempt{pattern, byUser, root}));
    uint64_t stepsBefore = numSteps;
    OpSketch sketch(root);
    applied =
        succeeded(aroundPattern ? aroundPattern(pattern, root, body) : body());
    if (applied && numSteps == stepsBefore) {
      // Nothing was announced, but to the driver this is a change.
      step = {StepKind::Pattern, byUser, pattern, numSteps++, sketch};
      for (Observer *observer : observers)
        observer->beginStep(*step, root);
    }
    closeStep();
  }

  for (Observer *observer : attemptObservers)
    observer->endAttempt(pattern, applied);
  if (applied) {
    ++outcome.counts[pattern].applied;
    if (onRewrite)
      onRewrite();
    if (checks == Checks::Full)
      poll();
  }
  return hasStopped() ? bailOut(rewriter) : success(applied);
}

void Run::noteChange(StepKind kind, Operation *op, bool continues) {
  if (step && (currentAttempt || folding || continues))
    return;
  closeStep();
  if (currentAttempt) {
    op = currentAttempt->root;
    step = {StepKind::Pattern, currentAttempt->byUser, currentAttempt->pattern,
            numSteps++, OpSketch(op)};
  } else {
    step = {kind, false, 0, numSteps++, OpSketch(op)};
  }
  for (Observer *observer : observers)
    observer->beginStep(*step, op);
}

void Run::closeStep() {
  if (!step)
    return;
  for (Observer *observer : observers)
    observer->endStep(*step);
  if (step->kind == StepKind::Fold && onRewrite)
    onRewrite();
  step.reset();
  folding = nullptr;
  materializing = false;
}

// Outside patterns, the driver does not say what it is doing, but each of its
// actions has a shape. A fold inserts constants, replaces an op, modifies the
// users and erases the op. A fold in place only modifies. The rest only erases.

void Run::notifyOperationInserted(Operation *op,
                                  OpBuilder::InsertPoint previous) {
  noteChange(StepKind::Fold, op, materializing);
  materializing = !currentAttempt && !folding;
  growth += !previous.isSet();
  for (Observer *observer : observers)
    observer->notifyOperationInserted(op, previous);
}

void Run::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (currentAttempt) {
    noteChange(StepKind::Pattern, op, true);
  } else {
    bool isConstant = op->hasTrait<OpTrait::ConstantLike>();
    noteChange(isConstant ? StepKind::Constants : StepKind::Fold, op,
               materializing);
    step->root = OpSketch(op);
    folding = op;
    materializing = false;
  }
  for (Observer *observer : observers)
    observer->notifyOperationReplaced(op, values);
}

void Run::notifyOperationModified(Operation *op) {
  noteChange(StepKind::Fold, op, false);
  for (Observer *observer : observers)
    observer->notifyOperationModified(op);
}

void Run::notifyOperationErased(Operation *op) {
  if (deaf)
    return;
  noteChange(StepKind::DeadCode, op, step && step->kind == StepKind::DeadCode);
  --growth;
  for (Observer *observer : observers)
    observer->notifyOperationErased(op);
  if (op == folding)
    folding = nullptr;
}

void Run::notifyBlockInserted(Block *block, Region *previous,
                              Region::iterator position) {
  noteChange(StepKind::Fold, block->getParentOp(), materializing);
  for (Observer *observer : observers)
    observer->notifyBlockInserted(block, previous, position);
}

void Run::notifyBlockErased(Block *block) {
  // A conversion announces a block once it has left its region.
  Operation *parent = block->getParentOp();
  noteChange(StepKind::DeadCode, parent ? parent : roots.front(),
             step && step->kind == StepKind::DeadCode);
  for (Observer *observer : observers)
    observer->notifyBlockErased(block);
}

void Run::notifyUnreported(Operation *op) {
  noteChange(StepKind::Fold, op, false);
  for (Observer *observer : observers)
    observer->notifyUnreported(op);
}

void Run::notifyMatchFailure(Location loc,
                             function_ref<void(Diagnostic &)> reason) {
  for (Observer *observer : attemptObservers)
    observer->notifyMatchFailure(loc, reason);
}
