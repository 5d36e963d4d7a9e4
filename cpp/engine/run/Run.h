//===- Run.h - One call of a driver ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_RUN_H
#define LATHE_ENGINE_RUN_RUN_H

#include "engine/run/Observer.h"
#include "engine/support/TraitCache.h"
#include "engine/support/Verifier.h"
#include "interpose/Interpose.h"

#include "llvm/Support/Error.h"

#include <atomic>

namespace lathe {

class GuardedRewriter;
class HandleListener;
class Snapshot;

/// All that a `Run` knows of the driver that it watches.
class DriverPolicy {
public:
  /// Calls MLIR's driver.
  virtual void drive() = 0;

  /// Whether a run that stopped for `reason` is undone if it is atomic.
  virtual bool isFailure(StopReason reason) const {
    return reason != StopReason::Finished;
  }

  /// `pattern` is about to be offered `root`. Returns whether it may be.
  virtual bool beginPattern(unsigned pattern, mlir::Operation *root) {
    return true;
  }
  /// It has returned. Returns whether it counts as `applied`.
  virtual bool endPattern(unsigned pattern, mlir::Operation *root,
                          bool applied) {
    return applied;
  }
  /// What a pattern does in place of its work once the run has stopped.
  virtual mlir::LogicalResult bailOut(mlir::PatternRewriter &rewriter) {
    return mlir::failure();
  }
  /// Called after each pattern that applied and each fold.
  virtual void didRewrite() {}

  /// Returns the guard for one call of a Python pattern.
  virtual std::unique_ptr<GuardedRewriter>
  makeGuard(mlir::PatternRewriter &rewriter, mlir::Operation *root,
            HandleListener &handles) = 0;

  /// An op that has to stay where it is, besides the roots of the run.
  virtual mlir::Operation *getPinnedOp() const { return nullptr; }
  /// Whether the driver keeps erased ops until the end, and may roll back.
  virtual bool defersChanges() const { return false; }

protected:
  ~DriverPolicy() = default;
};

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
  static Run *current() { return innermost; }

  /// Has MLIR's folds, and its looks at producers, pass through that run.
  static void registerHooks();

  /// Makes an observer, which lives as long as the run.
  template <typename T, typename... Arguments>
  T &observe(Arguments &&...arguments) {
    T *observer = new T(std::forward<Arguments>(arguments)...);
    observers.emplace_back(observer);
    if (static_cast<Observer *>(observer)->wantsAttempts())
      attemptObservers.push_back(observer);
    return *observer;
  }

  /// Gets the outcome and the roots, as the run has left them: one that has
  /// failed is only undone afterwards.
  using Conclude =
      llvm::function_ref<void(Outcome &, llvm::ArrayRef<mlir::Operation *>)>;

  /// Has `policy` rewrite what is in `roots`. Each of them must be isolated
  /// from above or top-level. Fails if the call itself was wrong.
  llvm::Error execute(llvm::ArrayRef<mlir::Operation *> roots,
                      DriverPolicy &policy, Conclude conclude);

  //===--------------------------------------------------------------------===//
  // For patterns
  //===--------------------------------------------------------------------===//

  bool uses(const void *patterns) const { return patterns == library; }

  /// A pattern calls this first. If it returns true the run has stopped, and
  /// the pattern must return `bailOut`.
  bool shouldBailOut() {
    numFollowed = 0;
    if (++sincePoll >= kPollInterval)
      poll();
    return hasStopped();
  }
  mlir::LogicalResult bailOut(mlir::PatternRewriter &rewriter) {
    return policy->bailOut(rewriter);
  }

  /// Runs `body`, which applies `pattern` to `root`. Returns what the pattern
  /// must return to the driver.
  ///
  /// Patterns make deep calls, after which the processor no longer predicts the
  /// returns. So each frame between the driver and `body` takes time, and this
  /// has none of its own.
  template <typename Body>
  mlir::LogicalResult attempt(unsigned pattern, bool byUser,
                              mlir::Operation *root,
                              mlir::PatternRewriter &rewriter, Body &&body) {
    Attempt own{pattern, byUser, root, OpSketch(root)};
    // A conversion pattern may ask the driver to legalize other ops.
    std::optional<Attempt> around = currentAttempt;
    bool applied = beginAttempt(own) &&
                   policy->endPattern(pattern, root, mlir::succeeded(body()));
    endAttempt(own, around, applied);
    return hasStopped() ? bailOut(rewriter) : mlir::success(applied);
  }
  void countTry(unsigned pattern) { ++outcome.counts[pattern].tried; }
  bool wantsAttempts() const { return !attemptObservers.empty(); }

  /// `op` was changed without the rewriter.
  void notifyUnreported(mlir::Operation *op);
  bool isInUserPattern() const {
    return currentAttempt && currentAttempt->byUser;
  }

  //===--------------------------------------------------------------------===//
  // For MLIR's own code, which may loop or assert
  //===--------------------------------------------------------------------===//

  /// Folds `op`, unless the run has stopped.
  mlir::LogicalResult fold(mlir::Operation *op,
                           llvm::SmallVectorImpl<mlir::OpFoldResult> &results);
  /// Runs `body`, a pattern or folder for `op`. An assertion stops the run.
  template <typename Body>
  mlir::LogicalResult surviveAssertions(mlir::Operation *op,
                                        std::optional<unsigned> pattern,
                                        Body body) {
    // A conversion cannot go on after one, and has a trap around it all.
    if (defersChanges)
      return body();
    OpSketch sketch(op);
    mlir::LogicalResult result = mlir::failure();
    if (const char *condition = trapAssertions([&] { result = body(); }))
      stopAtAssertion(condition, sketch, pattern);
    return result;
  }
  /// Asked before each look at the producer of `value`. Returns false once a
  /// folder or a pattern is seen to go round a cycle of uses.
  bool mayFollow(mlir::Value value) {
    return (++numFollowed < maxFollowed &&
            __builtin_frame_address(0) > stackFloor) ||
           !isCircling(value);
  }

  //===--------------------------------------------------------------------===//
  // For drivers and observers
  //===--------------------------------------------------------------------===//

  /// Ends the run as soon as the driver can be made to return.
  void stop(StopReason reason, int64_t limit = 0);
  /// The same, and makes `execute` return `error`.
  void refuse(llvm::Error error);
  StopReason getStopReason() {
    return host.hasRaised() ? StopReason::Raised : outcome.stopReason;
  }
  bool hasStopped() { return getStopReason() != StopReason::Finished; }
  bool hasFailed() { return policy->isFailure(getStopReason()); }

  /// Ignores the erasures that are announced during `work`.
  void ignoreErasures(llvm::function_ref<void()> work);

  template <typename... Fields>
  void record(const char *type, const Fields &...fields) {
    outcome.events.add(type, fields...);
  }
  void closeStep();
  void endIteration();
  /// The driver takes back the steps from `firstStep` on.
  void notifyRolledBack(uint64_t firstStep);

  Host &getHost() { return host; }
  Verifier &getVerifier() { return *verifier; }
  TraitCache &getTraits() { return traits; }
  DriverPolicy &getPolicy() const { return *policy; }
  Outcome &getOutcome() { return outcome; }
  Checks getChecks() const { return checks; }
  bool isAtomic() const { return atomic; }
  llvm::ArrayRef<mlir::Operation *> getRoots() const { return roots; }
  /// The driver needs these ops, and those around them, to stay where they are.
  llvm::ArrayRef<mlir::Operation *> getPinnedOps() const { return pinned; }
  uint64_t getNumSteps() const { return numSteps; }
  uint64_t getInputSize() const { return inputSize; }
  /// The step that is open, or else the last.
  const std::optional<Step> &getLastStep() const { return step ? step : last; }

private:
  struct Attempt {
    unsigned pattern;
    bool byUser;
    mlir::Operation *root;
    OpSketch sketch;
    uint64_t stepsBefore = 0;
  };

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
  /// Returns whether the pattern may run.
  bool beginAttempt(Attempt &attempt);
  void endAttempt(const Attempt &attempt, const std::optional<Attempt> &around,
                  bool applied);
  void poll();
  /// `Operation::fold`, without the time that it takes to find the constants.
  mlir::LogicalResult
  callFolder(mlir::Operation *op,
             llvm::SmallVectorImpl<mlir::OpFoldResult> &results);
  void stopLoop(const char *event, mlir::Operation *op);
  void stopAtAssertion(const char *condition, OpSketch op,
                       std::optional<unsigned> pattern);
  bool isCircling(mlir::Value value);

  /// Makes sure that a step is open for a change to `op`. Outside patterns the
  /// change belongs to a step of `kind`: the open one, if it `continues`.
  void noteChange(StepKind kind, mlir::Operation *op, bool continues);

  static constexpr unsigned kPollInterval = 256;

  static inline thread_local Run *innermost = nullptr;
  static inline std::atomic<unsigned> numActive = 0;

  Host &host;
  const void *library;
  const Checks checks;
  const bool atomic;
  Run *outer = nullptr;
  DriverPolicy *policy = nullptr;
  /// The policy's answer, which each pattern and each fold needs.
  bool defersChanges = false;
  llvm::SmallVector<mlir::Operation *, 2> roots, pinned;
  std::optional<Verifier> verifier;
  TraitCache traits;
  Snapshot *snapshot = nullptr;
  llvm::SmallVector<std::unique_ptr<Observer>, 8> observers;
  llvm::SmallVector<Observer *, 2> attemptObservers;

  std::optional<Attempt> currentAttempt;
  std::optional<Step> step, last;
  /// The op that the open step of the driver replaced and has yet to erase.
  mlir::Operation *folding = nullptr;
  /// Whether the open step has only materialized constants so far.
  bool materializing = false;

  Outcome outcome;
  std::string refusal;
  uint64_t numSteps = 0, inputSize = 0;
  unsigned sincePoll = 0;
  /// The looks at producers since the last pattern, fold or cycle check.
  uint64_t numFollowed = 0, maxFollowed = UINT64_MAX;
  /// Code that has taken the stack below this may be recursing for ever.
  const void *stackFloor = nullptr;
  /// The last op to fold in place, with the step, and how often it has.
  std::pair<mlir::Operation *, uint64_t> lastFolded;
  unsigned numRefolds = 0;
  bool ignoringErasures = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_RUN_H
