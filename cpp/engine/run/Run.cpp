//===- Run.cpp - One call of a driver -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Run.h"

#include "engine/run/Snapshot.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

Run::Run(Host &host, const void *library, unsigned numPatterns, Checks checks,
         bool atomic)
    : host(host), library(library), checks(checks), atomic(atomic) {
  outcome.counts.resize(numPatterns);
  ++numActive;
}

Run::~Run() { --numActive; }

void Run::registerHooks() {
  routeFoldsAndProducers(
      [](Operation *op, SmallVectorImpl<OpFoldResult> &results) {
        return innermost ? innermost->fold(op, results) : op->fold(results);
      },
      // To code that goes round a cycle, a value seems to be a block argument.
      [](const Value *value) {
        // The count is cheaper to read than a variable of the thread.
        Run *run =
            numActive.load(std::memory_order_relaxed) ? innermost : nullptr;
        return !run || run->mayFollow(*value) ? value->getDefiningOp()
                                              : nullptr;
      });
}

//===----------------------------------------------------------------------===//
// Before and after
//===----------------------------------------------------------------------===//

llvm::Error Run::prepare() {
  for (Operation *root : roots)
    for (Run *run = outer; run; run = run->outer)
      if (llvm::any_of(run->roots, [top = topOf(root)](Operation *busy) {
            return topOf(busy) == top;
          }))
        return misuse("a driver is already running on this IR; call the next "
                      "one after it returns, or on a clone");
  for (auto &observer : observers)
    if (llvm::Error error = observer->admit())
      return error;

  if (atomic)
    snapshot = &observe<Snapshot>(host, !defersChanges);
  for (Operation *root : roots) {
    if (snapshot)
      snapshot->addRoot(root);
    if (llvm::Error error = checkDepth(root, [&](Operation *op) {
          ++inputSize;
          for (auto &observer : observers)
            observer->survey(op);
        }))
      return error;
  }
  maxFollowed = 1'000'000 + 100 * inputSize;
  stackFloor = static_cast<char *>(__builtin_frame_address(0)) - (4 << 20);
  return llvm::Error::success();
}

llvm::Error Run::execute(ArrayRef<Operation *> ops, DriverPolicy &driver,
                         Conclude conclude) {
  policy = &driver;
  defersChanges = driver.defersChanges();
  roots.assign(ops.begin(), ops.end());
  verifier.emplace(roots.front()->getContext());
  pinned = roots;
  if (Operation *op = policy->getPinnedOp())
    pinned.push_back(op);
  outer = innermost;
  llvm::SaveAndRestore active(innermost, this);
  if (llvm::Error error = prepare())
    return error;

  policy->drive();
  endIteration();
  // Python verifiers still have to look at the result.
  host.muteCallbacks(false);
  outcome.changed |= numSteps != 0 && !defersChanges;
  for (auto &observer : observers)
    observer->finish();

  outcome.stopReason = getStopReason();
  bool isUndone = snapshot && hasFailed();
  outcome.changed &= !isUndone;
  host.muteCallbacks(false);
  if (outcome.stopReason < StopReason::Refused)
    conclude(outcome, roots);
  if (isUndone)
    snapshot->restore(roots, /*rebuild=*/!refusal.empty());
  return refusal.empty() ? llvm::Error::success() : misuse(refusal);
}

void Run::notifyRolledBack(uint64_t firstStep) {
  if (firstStep == numSteps)
    return;
  closeStep();
  for (auto &observer : observers)
    observer->notifyRolledBack(firstStep);
}

void Run::endIteration() {
  closeStep();
  for (auto &observer : observers)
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

void Run::stop(StopReason reason, int64_t limit) {
  if (reason > outcome.stopReason) {
    outcome.stopReason = reason;
    outcome.limit = limit;
  }
  host.muteCallbacks(true);
}

void Run::refuse(llvm::Error error) {
  std::string message = llvm::toString(std::move(error));
  if (refusal.empty())
    refusal = std::move(message);
  stop(StopReason::Refused);
}

void Run::ignoreErasures(function_ref<void()> work) {
  llvm::SaveAndRestore ignoring(ignoringErasures, true);
  work();
}

void Run::stopLoop(const char *event, Operation *op) {
  if (!hasStopped())
    record(event, OpSketch(op));
  stop(StopReason::EndlessLoop);
}

void Run::stopAtAssertion(const char *condition, OpSketch op,
                          std::optional<unsigned> pattern) {
  record("AssertionFailed",
         Step{pattern ? StepKind::Pattern : StepKind::Fold, false,
              pattern.value_or(0), numSteps, op},
         std::string(condition));
  stop(StopReason::InvalidIR);
}

LogicalResult Run::callFolder(Operation *op,
                              SmallVectorImpl<OpFoldResult> &results) {
  SmallVector<Attribute> constants;
  for (OpOperand &use : op->getOpOperands()) {
    Attribute constant;
    Operation *producer = use.get().getDefiningOp();
    if (producer && traits.of(producer).constant)
      matchPattern(producer, m_Constant(&constant));
    constants.push_back(constant);
  }
  return op->fold(constants, results);
}

LogicalResult Run::fold(Operation *op, SmallVectorImpl<OpFoldResult> &results) {
  if ((currentAttempt ? hasStopped() : shouldBailOut()) ||
      failed(surviveAssertions(op, std::nullopt,
                               [&] { return callFolder(op, results); })))
    return failure();

  // In a graph region an op may fold to itself, which the drivers assert on.
  if (llvm::any_of(results, [&](OpFoldResult result) {
        auto value = dyn_cast_if_present<Value>(result);
        return value && value.getDefiningOp() == op;
      })) {
    results.clear();
    return failure();
  }

  // After a fold in place, MLIR asks the folder again and tells nobody.
  constexpr unsigned kMaxRefolds = 1000;
  std::pair now(results.empty() ? op : nullptr, numSteps);
  numRefolds = std::exchange(lastFolded, now) == now ? numRefolds + 1 : 0;
  if (now.first && numRefolds == kMaxRefolds)
    stopLoop("EndlessFold", op);
  return success();
}

static bool dependsOnItself(Operation *op) {
  llvm::SetVector<Operation *> reached;
  for (size_t next = 0; !reached.contains(op); ++next) {
    if (next > reached.size())
      return false;
    for (Value operand : (next ? reached[next - 1] : op)->getOperands())
      if (Operation *producer = operand ? operand.getDefiningOp() : nullptr)
        reached.insert(producer);
  }
  return true;
}

bool Run::isCircling(Value value) {
  // Code that circles may also look at operands off the cycle.
  constexpr unsigned kSamples = 16;
  Operation *op = value.getDefiningOp();
  if (op && dependsOnItself(op)) {
    stopLoop("EndlessCycle", op);
    return true;
  }
  if (numFollowed >= maxFollowed + kSamples)
    numFollowed = 0;
  return false;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

bool Run::beginAttempt(Attempt &attempt) {
  closeStep();
  for (Observer *observer : attemptObservers)
    observer->beginAttempt(attempt.root);
  if (hasStopped())
    return false;
  attempt.stepsBefore = numSteps;
  currentAttempt = attempt;
  return policy->beginPattern(attempt.pattern, attempt.root);
}

void Run::endAttempt(const Attempt &attempt,
                     const std::optional<Attempt> &around, bool applied) {
  const auto &[pattern, byUser, root, sketch, stepsBefore] = attempt;
  if (applied && numSteps == stepsBefore) {
    // Nothing was announced, but to the driver this is a change.
    step = {StepKind::Pattern, byUser, pattern, numSteps++, sketch};
    for (auto &observer : observers)
      observer->beginStep(*step, root);
  }
  closeStep();
  currentAttempt = around;

  for (Observer *observer : attemptObservers)
    observer->endAttempt(pattern, byUser, applied);
  if (applied) {
    ++outcome.counts[pattern].applied;
    policy->didRewrite();
    if (checks == Checks::Full)
      poll();
  }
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
  for (auto &observer : observers)
    observer->beginStep(*step, op);
}

void Run::closeStep() {
  if (!step)
    return;
  for (auto &observer : observers)
    observer->endStep(*step);
  if (step->kind == StepKind::Fold)
    policy->didRewrite();
  last = std::exchange(step, std::nullopt);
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
  for (auto &observer : observers)
    observer->notifyOperationInserted(op, previous);
}

void Run::notifyOperationReplaced(Operation *op, ValueRange values) {
  if (currentAttempt) {
    noteChange(StepKind::Pattern, op, true);
  } else {
    noteChange(traits.of(op).constant ? StepKind::Constants : StepKind::Fold,
               op, materializing);
    step->root = OpSketch(op);
    folding = op;
    materializing = false;
  }
  for (auto &observer : observers)
    observer->notifyOperationReplaced(op, values);
}

void Run::notifyOperationModified(Operation *op) {
  noteChange(StepKind::Fold, op, false);
  for (auto &observer : observers)
    observer->notifyOperationModified(op);
}

void Run::notifyOperationErased(Operation *op) {
  if (ignoringErasures)
    return;
  noteChange(StepKind::DeadCode, op, step && step->kind == StepKind::DeadCode);
  for (auto &observer : observers)
    observer->notifyOperationErased(op);
  if (op == folding)
    folding = nullptr;
}

void Run::notifyBlockInserted(Block *block, Region *previous,
                              Region::iterator position) {
  noteChange(StepKind::Fold, block->getParentOp(), materializing);
  for (auto &observer : observers)
    observer->notifyBlockInserted(block, previous, position);
}

void Run::notifyBlockErased(Block *block) {
  // A conversion announces a block once it has left its region.
  Operation *parent = block->getParentOp();
  noteChange(StepKind::DeadCode, parent ? parent : roots.front(),
             step && step->kind == StepKind::DeadCode);
  for (auto &observer : observers)
    observer->notifyBlockErased(block);
}

void Run::notifyUnreported(Operation *op) {
  noteChange(StepKind::Fold, op, false);
  for (auto &observer : observers)
    observer->notifyUnreported(op);
}

void Run::notifyMatchFailure(Location loc,
                             function_ref<void(Diagnostic &)> reason) {
  for (Observer *observer : attemptObservers)
    observer->notifyMatchFailure(loc, reason);
}
