//===- Observer.h - Whom a run tells what it sees -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_OBSERVER_H
#define LATHE_ENGINE_RUN_OBSERVER_H

#include "engine/run/Events.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/Unit.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Support/Error.h"

#include <atomic>

namespace lathe {

/// The defaults suit a run that calls no Python and is never undone.
class Host {
public:
  explicit Host(const std::atomic<bool> &raised) : raised(raised) {}
  virtual ~Host() = default;

  /// Whether a callback has raised. A run asks several times for each op.
  bool hasRaised() const { return raised.load(std::memory_order_relaxed); }
  /// Whether any callback has run.
  virtual bool hasCalledBack() { return false; }
  /// Lets a pending Ctrl-C raise.
  virtual void pollSignals() {}
  /// While muted, callbacks fail without running.
  virtual void muteCallbacks(bool muted) {}

  /// A clock that ticks when freeing IR makes handles expire. It tells apart
  /// things that had one address in turn.
  using Time = uint64_t;
  virtual Time now() { return 0; }

  /// Gets what a handle pointed at, which is gone, and when it expired. Returns
  /// what takes its place, or null.
  using Successor = llvm::function_ref<mlir::IRUnit(mlir::IRUnit, Time)>;
  virtual void redirectHandles(Successor successor) {}
  /// Revives the handles to IR that a conversion erased and then kept.
  virtual void resumeHandles() {}

private:
  const std::atomic<bool> &raised;
};

/// One concern of a `Run`. Each change that the rewriter announces arrives
/// between a `beginStep` and an `endStep`.
class Observer : public mlir::RewriterBase::Listener {
public:
  /// Called first, on IR that may be too deep. An error refuses the input.
  virtual llvm::Error admit() { return llvm::Error::success(); }
  /// Called for each op below the roots before the driver starts.
  virtual void survey(mlir::Operation *op) {}

  /// Whether to call `beginAttempt`, `endAttempt` and `notifyMatchFailure`,
  /// which is too costly to do for everyone.
  virtual bool wantsAttempts() const { return false; }
  /// The IR is at rest during both.
  virtual void beginAttempt(mlir::Operation *root) {}
  virtual void endAttempt(unsigned pattern, bool byUser, bool applied) {}

  /// `root` is alive here, but the step may have begun to change the IR.
  virtual void beginStep(const Step &step, mlir::Operation *root) {}
  /// After a pattern's step the IR is at rest. The end of a driver's step is
  /// only known once the next step has begun to change it.
  virtual void endStep(const Step &step) {}

  /// `op` was changed without the rewriter.
  virtual void notifyUnreported(mlir::Operation *op) {}

  /// A conversion takes back the steps from `firstStep` on. The IR may be in
  /// either state.
  virtual void notifyRolledBack(uint64_t firstStep) {}

  /// The driver has ended an iteration, or returned. It changes some things
  /// without notice, and this is the time to look for them.
  virtual void endIteration() {}
  virtual void finish() {}
};

/// The ops or blocks that one step touched, in order. Unlike with a
/// `SetVector`, removal takes constant time.
template <typename T>
class Touched {
public:
  void insert(T *element) {
    if (members.insert(element).second)
      order.push_back(element);
  }
  void erase(T *element) { members.erase(element); }
  bool contains(T *element) const { return members.contains(element); }
  bool empty() const { return members.empty(); }
  void clear() {
    members.clear();
    order.clear();
  }
  auto get() const {
    return llvm::make_filter_range(order, [this](T *e) { return contains(e); });
  }

private:
  llvm::SmallPtrSet<T *, 8> members;
  llvm::SmallVector<T *, 8> order;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_OBSERVER_H
