//===- Greedy.cpp - The policy of the greedy driver -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/actions/ActionScope.h"
#include "engine/analysis/Changes.h"
#include "engine/rewrite/GuardedRewriter.h"
#include "engine/rewrite/PatternDriver.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"
#include "engine/tools/CallbackPass.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;

namespace {
/// Subclasses say what the driver is applied to.
class GreedyDriver : public PatternDriver {
protected:
  GreedyDriver(const Job &job, const GreedyOptions &options);
  ~GreedyDriver() = default;

  /// Applies the driver to `next`, and returns whether it converged.
  bool rewrite(Region &next);
  /// `completed` iterations have not sufficed, and another begins.
  void beginIteration(int64_t completed);
  /// Gives back what `park` has taken.
  void unpark();
  /// Takes the IR away from the driver, which then finds nothing left to do.
  void park();

  const GreedyOptions &options;
  GreedyRewriteConfig config;

private:
  bool isFailure(StopReason reason) const override;
  LogicalResult bailOut(PatternRewriter &rewriter) override;
  std::unique_ptr<GuardedRewriter> makeGuard(PatternRewriter &rewriter,
                                             Operation *root,
                                             HandleListener &handles) override {
    return std::make_unique<GuardedRewriter>(rewriter, root, handles);
  }
  Operation *getPinnedOp() const override {
    Region *scope = options.config.getScope();
    return scope ? scope->getParentOp() : nullptr;
  }

  /// What the driver is working on. The op-list driver has only a scope.
  Region *region = nullptr;
  /// Regions that have been emptied, and their blocks.
  SmallVector<std::pair<Region *, std::unique_ptr<Region>>, 0> parked;
};
} // namespace

GreedyDriver::GreedyDriver(const Job &job, const GreedyOptions &options)
    : PatternDriver(job), options(options), config(options.config) {
  watchCleanup(run);
  config.setListener(&run);
  driverLimit = config.getMaxNumRewrites();
  if (driverLimit <= Recorder::kLookBack)
    wakeRecorder();
}

bool GreedyDriver::isFailure(StopReason reason) const {
  bool unconverged =
      reason >= StopReason::MaxIterations && reason <= StopReason::RewriteBound;
  return unconverged ? options.mustConverge : reason != StopReason::Finished;
}

bool GreedyDriver::rewrite(Region &next) {
  region = &next;
  bool changed = false;
  bool converged = run.hasStopped() ||
                   succeeded(applyPatternsGreedily(next, job.patterns.freeze(),
                                                   config, &changed));
  unpark();
  run.getOutcome().changed |= changed;
  return converged;
}

void GreedyDriver::beginIteration(int64_t completed) {
  // The driver has gathered constants without notice.
  noteUnknownChange();
  // Few runs that converge still change anything after two iterations.
  int64_t limit = options.config.getMaxIterations();
  if (completed >= 2 || (limit != kNoLimit && limit < 6))
    wakeRecorder();
  int64_t &most = run.getOutcome().iterations;
  most = std::max(most, completed + 1);
}

//===----------------------------------------------------------------------===//
// Stopping
//===----------------------------------------------------------------------===//

// The driver cannot be told to stop, and must not go on to fold IR that may be
// invalid. Skipping its iterations would not do: it only returns after one that
// has changed nothing.

void GreedyDriver::park() {
  for (Region *source : {config.getScope(), region}) {
    if (!source || source->empty())
      continue;
    Region &lot = *parked.emplace_back(source, new Region).second;
    lot.getBlocks().splice(lot.end(), source->getBlocks());
  }
}

void GreedyDriver::unpark() {
  for (auto &[source, lot] : llvm::reverse(parked))
    source->getBlocks().splice(source->end(), lot->getBlocks());
  parked.clear();
}

LogicalResult GreedyDriver::bailOut(PatternRewriter &rewriter) {
  SmallVector<Operation *> queued;
  (config.getScope() ? config.getScope() : region)->walk([&](Operation *op) {
    queued.push_back(op);
  });
  park();
  run.ignoreErasures([&] {
    auto *driver = cast<RewriterBase::Listener>(rewriter.getListener());
    for (Operation *op : queued)
      driver->notifyOperationErased(op);
  });
  // After a failure the driver would offer the op, which may be gone, to the
  // next pattern.
  return success();
}

//===----------------------------------------------------------------------===//
// On the regions of an op
//===----------------------------------------------------------------------===//

namespace {
class RegionDriver final : public GreedyDriver {
public:
  RegionDriver(Operation *op, const Job &job, const GreedyOptions &options)
      : GreedyDriver(job, options), op(op) {}

private:
  void drive() override {
    int64_t iterations = 0;
    ActionScope scope;
    scope.install(op->getContext(),
                  [&](ActionScope::Work work, const tracing::Action &action) {
                    // The class of this action is private to the driver.
                    if (action.getTag() != "GreedyPatternRewriteIteration")
                      return work();
                    if (run.hasStopped()) {
                      park();
                      return work();
                    }
                    beginIteration(iterations++);
                    // A pattern may have a greedy driver of its own.
                    scope.hideDuring(work);
                    unpark();
                    run.endIteration();
                    if (run.hasStopped())
                      park();
                  });
    bool converged = true;
    for (Region &next : op->getRegions()) {
      iterations = 0;
      converged &= rewrite(next);
    }
    if (!converged)
      run.stop(StopReason::MaxIterations, config.getMaxIterations());
    noteUnvisitedRoot(op);
  }

  Operation *op;
};
} // namespace

llvm::Error lathe::applyGreedily(Operation *op, const Job &job,
                                 GreedyOptions options) {
  if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    return misuse(describe(op) +
                  " is not isolated from above, so the greedy driver cannot "
                  "rewrite its regions; run it on the enclosing function or "
                  "module, or list the ops for apply_op_patterns_greedily");
  if (Region *scope = options.config.getScope()) {
    if (!op->isAncestor(scope->getParentOp()) &&
        !scope->findAncestorOpInRegion(*op))
      return misuse("the scope is neither in nor around " + describe(op));
    if (!op->isAncestor(scope->getParentOp()) && job.atomic)
      return misuse("an atomic run cannot have a scope around its op");
  }
  return RegionDriver(op, job, options).execute(op, options.allowance);
}

//===----------------------------------------------------------------------===//
// On a list of ops
//===----------------------------------------------------------------------===//

namespace {
class OpListDriver final : public GreedyDriver {
public:
  OpListDriver(ArrayRef<Operation *> ops, const Job &job,
               const GreedyOptions &options)
      : GreedyDriver(job, options), ops(ops) {}

private:
  void drive() override {
    std::optional<TemporaryParent> parent;
    if (!config.getScope())
      config.setScope(parent.emplace(run.getRoots()).getRegion());
    LogicalResult converged = applyOpPatternsGreedily(
        ops, job.patterns.freeze(), config, &run.getOutcome().changed);
    unpark();
    if (failed(converged))
      run.stop(StopReason::MaxNumRewrites, config.getMaxNumRewrites());
  }

  ArrayRef<Operation *> ops;
};
} // namespace

/// Returns the closest region around all `ops`, or null.
static Region *commonRegion(ArrayRef<Operation *> ops) {
  Region *region = ops.front()->getParentRegion();
  for (Operation *op : ops)
    while (region && !region->findAncestorOpInRegion(*op))
      region = region->getParentRegion();
  return region;
}

llvm::Error lathe::applyToOps(ArrayRef<Operation *> ops, const Job &job,
                              GreedyOptions options) {
  GreedyRewriteConfig &config = options.config;
  for (Operation *op : ops) {
    if (op->getContext() != ops.front()->getContext())
      return misuse(describe(op) + " belongs to another context");
    if (config.getScope() && !config.getScope()->findAncestorOpInRegion(*op))
      return misuse(describe(op) + " is outside the scope");
    if (!op->getBlock() && (op->getNumResults() || isOpTriviallyDead(op)))
      return misuse(describe(op) + " is in no block, and the driver could fold "
                                   "or erase it; insert it first");
  }
  if (!config.getScope())
    config.setScope(commonRegion(ops));

  llvm::SmallSetVector<Operation *, 1> roots;
  if (Region *scope = config.getScope()) {
    // Other threads are changing what is around the op of a pass.
    Operation *pass = opOfRunningPass();
    bool inPass =
        pass &&
        llvm::all_of(ops,
                     [&](Operation *op) { return pass->isAncestor(op); }) &&
        !pass->isAncestor(scope->getParentOp());
    roots.insert(inPass ? pass : isolatedScopeOf(scope->getParentOp()));
  } else {
    for (Operation *op : ops)
      roots.insert(topOf(op));
  }
  return OpListDriver(ops, job, options)
      .execute(roots.getArrayRef(), options.allowance);
}

//===----------------------------------------------------------------------===//
// On one thread's share of the functions
//===----------------------------------------------------------------------===//

namespace {
/// One driver would take each function through the same number of iterations,
/// so this calls it for one iteration at a time.
class ShareDriver final : public GreedyDriver {
public:
  ShareDriver(const Job &job, const GreedyOptions &options,
              function_ref<bool(bool)> areAllDone)
      : GreedyDriver(job, options), areAllDone(areAllDone) {
    config.setMaxIterations(1);
  }

private:
  void drive() override {
    int64_t limit = options.config.getMaxIterations();
    bool converged = true;
    for (int64_t completed = 0; completed != limit; ++completed) {
      beginIteration(completed);
      converged = true;
      for (Operation *op : run.getRoots())
        for (Region &next : op->getRegions())
          converged &= rewrite(next);
      run.endIteration();
      if (run.hasStopped() || areAllDone(converged))
        break;
    }
    if (!converged)
      run.stop(StopReason::MaxIterations, limit);
  }

  function_ref<bool(bool)> areAllDone;
};
} // namespace

llvm::Error lathe::applyToShare(ArrayRef<Operation *> ops, const Job &job,
                                const GreedyOptions &options,
                                function_ref<bool(bool)> areAllDone) {
  return ShareDriver(job, options, areAllDone)
      .execute(ops, options.allowance, Extent::StepsAndResult);
}
