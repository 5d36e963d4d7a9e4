//===- Run.h - One call of a driver ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_RUN_H
#define LATHE_ENGINE_RUN_RUN_H

#include "engine/run/Host.h"
#include "engine/run/Observer.h"
#include "engine/run/Verifier.h"

#include "llvm/Support/Error.h"

namespace lathe {

class GuardedRewriter;
class Snapshot;

enum class Checks { Off, Default, Full };

/// Divides what a driver announces into steps, hands them to observers, and
/// gathers the outcome. It also does what every driver needs before and after:
/// refusing input that would crash, and undoing a failed atomic run.
class Run final : public mlir::RewriterBase::Listener {
public:
  /// `library` is only compared, to tell this run's patterns from others.
  Run(Host &host, const void *library, unsigned numPatterns, Checks checks,
      bool atomic);
  ~Run() override;

  /// The innermost run that is executing on this thread, or null.
  static Run *current();

  void addObserver(Observer &observer);

  /// Calls `driver`, which rewrites what is in `roots`. Each of them must be
  /// isolated from above or top-level. Fails if the call itself was wrong.
  llvm::Expected<Outcome> execute(llvm::ArrayRef<mlir::Operation *> roots,
                                  llvm::function_ref<void()> driver);

  //===--------------------------------------------------------------------===//
  // For patterns
  //===--------------------------------------------------------------------===//

  bool uses(const void *patterns) const { return patterns == library; }

  /// A pattern calls this first. If it returns true the run has stopped, and
  /// the pattern must return `bailOut`.
  bool shouldBailOut() {
    if (++sincePoll >= kPollInterval)
      poll();
    return hasStopped();
  }
  mlir::LogicalResult bailOut(mlir::PatternRewriter &rewriter);

  /// Runs `body`, which applies `pattern` to `root`. Returns what the pattern
  /// must return to the driver.
  mlir::LogicalResult attempt(unsigned pattern, bool byUser,
                              mlir::Operation *root,
                              mlir::PatternRewriter &rewriter,
                              llvm::function_ref<mlir::LogicalResult()> body);
  void countTry(unsigned pattern) { ++outcome.counts[pattern].tried; }
  bool wantsAttempts() const { return !attemptObservers.empty(); }

  /// `op` was changed without the rewriter.
  void notifyUnreported(mlir::Operation *op);

  //===--------------------------------------------------------------------===//
  // For drivers and observers
  //===--------------------------------------------------------------------===//

  /// Ends the run as soon as the driver can be made to return.
  void stop(bool failure = true);
  /// The same, and makes `execute` return `error`.
  void refuse(llvm::Error error);
  bool hasStopped() { return stopped || host.hasRaised(); }
  bool hasRefused() const { return refusal.has_value(); }
  bool hasFailed() const { return failed; }
  /// Makes the run a failure without stopping it.
  void markFailed() { failed = true; }

  void record(Event event) { outcome.events.push_back(std::move(event)); }
  void endIteration();
  /// The driver takes back the steps from `firstStep` on.
  void notifyRolledBack(uint64_t firstStep);

  Host &getHost() { return host; }
  Verifier &getVerifier() { return *verifier; }
  Outcome &getOutcome() { return outcome; }
  Checks getChecks() const { return checks; }
  bool isAtomic() const { return atomic; }
  llvm::ArrayRef<mlir::Operation *> getRoots() const { return roots; }
  /// False if the input was so large that it was only screened.
  bool isInputVerified() const { return inputVerified; }
  uint64_t getNumSteps() const { return numSteps; }
  uint64_t getInputSize() const { return inputSize; }
  /// How many steps an observer should remember, since a run may be endless.
  uint64_t getMemorySpan() const { return 100'000 + 4 * inputSize; }
  /// The number of ops inserted less the number erased.
  int64_t getGrowth() const { return growth; }

  /// What `bailOut` does, if the driver needs more than failing patterns.
  std::function<mlir::LogicalResult(mlir::PatternRewriter &)> halt;
  /// Runs the body of each attempt, if the driver has more to say about it.
  std::function<mlir::LogicalResult(unsigned pattern, mlir::Operation *root,
                                    llvm::function_ref<mlir::LogicalResult()>)>
      aroundPattern;
  /// Makes the guard for a Python pattern, if the plain one will not do for
  /// this rewriter.
  std::function<std::unique_ptr<GuardedRewriter>(
      mlir::PatternRewriter &, mlir::Operation *root, HandleListener &)>
      makeGuard;
  /// Called for each op of the input. Unlike an observer's `survey` it comes
  /// before any check, while the op is in the cache.
  std::function<void(mlir::Operation *)> onInput;
  /// Called after each pattern that applied and each fold.
  std::function<void()> onRewrite;
  /// The driver needs these ops, and those around them, to stay where they are.
  llvm::SmallVector<mlir::Operation *, 1> pinned;
  /// Whether the driver holds iterators into the IR while a pattern runs.
  bool walking = false;
  /// Whether the driver keeps erased ops until the end, and may roll back.
  bool deferring = false;
  /// While set, what the driver announces is ignored.
  bool deaf = false;

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyOperationModified(mlir::Operation *op) override;
  using Listener::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator position) override;
  void notifyBlockErased(mlir::Block *block) override;
  void notifyMatchFailure(
      mlir::Location loc,
      llvm::function_ref<void(mlir::Diagnostic &)> reason) override;

  llvm::Error prepare();
  void poll();

  /// Makes sure that a step is open for a change to `op`. Outside patterns the
  /// change belongs to a step of `kind`: the open one, if it `continues`.
  void noteChange(StepKind kind, mlir::Operation *op, bool continues);
  void closeStep();

  static constexpr unsigned kPollInterval = 256, kScreenAbove = 5000;

  struct Attempt {
    unsigned pattern;
    bool byUser;
    mlir::Operation *root;
  };

  Host &host;
  const void *library;
  const Checks checks;
  const bool atomic;
  Run *outer = nullptr;
  llvm::SmallVector<mlir::Operation *, 1> roots;
  std::optional<Verifier> verifier;
  std::unique_ptr<Snapshot> snapshot;
  llvm::SmallVector<Observer *, 8> observers, attemptObservers;

  std::optional<Attempt> currentAttempt;
  std::optional<Step> step;
  /// The op that the open step of the driver replaced and has yet to erase.
  mlir::Operation *folding = nullptr;
  /// Whether the open step has only materialized constants so far.
  bool materializing = false;

  Outcome outcome;
  std::optional<std::string> refusal;
  uint64_t numSteps = 0, inputSize = 0;
  int64_t growth = 0;
  unsigned sincePoll = 0;
  bool inputVerified = true, stopped = false, failed = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_RUN_H
