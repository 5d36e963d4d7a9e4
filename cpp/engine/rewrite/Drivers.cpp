//===- Drivers.cpp - MLIR's pattern drivers, observed ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Drivers.h"

#include "engine/run/Ancestry.h"
#include "engine/run/Checker.h"
#include "engine/run/CleanupWatcher.h"
#include "engine/run/Fingerprints.h"
#include "engine/run/HandleKeeper.h"
#include "engine/run/History.h"
#include "engine/support/Text.h"
#include "engine/tools/CallbackPass.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

static constexpr int64_t kNoLimit = GreedyRewriteConfig::kNoLimit;

namespace {
/// A run with its observers, and the bound on its length.
class Harness {
public:
  Harness(const Job &job, bool greedy);

  /// `allowance` is added to the bound, and `kNoLimit` lifts it.
  llvm::Expected<Outcome> execute(ArrayRef<Operation *> roots,
                                  int64_t allowance,
                                  function_ref<void()> driver);
  /// Prepares for a greedy driver that rewrites `region`, or else a list.
  void configure(GreedyRewriteConfig &config, Region *region);
  /// Call this each time the driver has returned.
  void endIteration();
  void noteUnvisitedRoot(Operation *op);

  Run run;
  History history;
  bool mustConverge = true;

private:
  LogicalResult halt(PatternRewriter &rewriter, Region *scope, Region *region);

  const Job &job;
  HandleKeeper handleKeeper;
  std::optional<CleanupWatcher> cleanupWatcher;
  std::optional<Fingerprints> fingerprints;
  std::optional<Checker> checker;
  /// Regions that `halt` has emptied, and their blocks.
  SmallVector<std::pair<Region *, std::unique_ptr<Region>>, 0> parked;
};
} // namespace

Harness::Harness(const Job &job, bool greedy)
    : run(job.host, &job.patterns, job.patterns.getEntries().size(), job.checks,
          job.atomic),
      history(run), job(job), handleKeeper(run) {
  run.addObserver(handleKeeper);
  run.addObserver(history);
  if (job.observe)
    run.addObserver(job.observe(run));
  if (greedy)
    run.addObserver(cleanupWatcher.emplace(run));
  if (job.checks == Checks::Full)
    run.addObserver(fingerprints.emplace(run));
  if (job.checks != Checks::Off)
    run.addObserver(checker.emplace(run));
}

llvm::Expected<Outcome> Harness::execute(ArrayRef<Operation *> roots,
                                         int64_t allowance,
                                         function_ref<void()> driver) {
  if (roots.front()->getContext() != job.patterns.getContext())
    return misuse("the patterns belong to another context than the IR");

  // Full checks make each rewrite as costly as the IR is large.
  constexpr uint64_t kPerOp = 20, kRecorded = 1000;
  uint64_t base = job.checks == Checks::Full ? 2'000 : 50'000, rewrites = 0;
  if (allowance != kNoLimit)
    run.onRewrite = [&] {
      uint64_t bound = allowance + base + kPerOp * run.getInputSize();
      if (++rewrites + kRecorded >= bound)
        history.wake();
      if (rewrites >= bound && !run.hasStopped()) {
        run.getOutcome().exhausted = true;
        run.getOutcome().converged = false;
        run.stop(/*failure=*/false);
      }
    };

  llvm::Expected<Outcome> outcome = run.execute(roots, [&] {
    driver();
    if (!run.getOutcome().converged && mustConverge)
      run.markFailed();
  });
  if (outcome)
    job.patterns.completeCounts(outcome->counts);
  return outcome;
}

void Harness::noteUnvisitedRoot(Operation *op) {
  for (auto [index, entry] : llvm::enumerate(job.patterns.getEntries())) {
    // Patterns that share a matcher are tried together.
    unsigned first = index;
    if (entry.root != op->getName() || entry.source.empty())
      continue;
    while (std::optional<unsigned> previous =
               job.patterns.getEntries()[first].previous)
      first = *previous;
    if (!run.getOutcome().counts[first].tried)
      run.record(
          {"root-not-visited",
           Step{StepKind::Pattern, true, unsigned(index), 0, OpSketch(op)},
           {OpSketch(op)}});
  }
}

/// The greedy driver has no way to be stopped, and must not go on to fold IR
/// that may be invalid. So we take the IR from it until it has returned.
LogicalResult Harness::halt(PatternRewriter &rewriter, Region *scope,
                            Region *region) {
  SmallVector<Operation *> queued;
  scope->walk([&](Operation *op) { queued.push_back(op); });
  for (Region *source : {scope, region}) {
    if (!source)
      continue;
    Region &lot = *parked.emplace_back(source, new Region).second;
    lot.getBlocks().splice(lot.end(), source->getBlocks());
  }
  llvm::SaveAndRestore deaf(run.deaf, true);
  auto *driver = cast<RewriterBase::Listener>(rewriter.getListener());
  for (Operation *op : queued)
    driver->notifyOperationErased(op);
  // After a failure the driver would offer the op, which may be gone, to the
  // next pattern.
  return success();
}

void Harness::configure(GreedyRewriteConfig &config, Region *region) {
  config.setListener(&run);
  Region *scope = config.getScope() ? config.getScope() : region;
  run.halt = [this, scope, region](PatternRewriter &rewriter) {
    return halt(rewriter, scope, region);
  };
  if (config.getMaxNumRewrites() != kNoLimit)
    history.wake();
}

void Harness::endIteration() {
  for (auto &[source, lot] : llvm::reverse(parked))
    source->getBlocks().splice(source->end(), lot->getBlocks());
  parked.clear();
  run.endIteration();
}

/// Rewrites that the user has allowed by name do not count against our bound,
/// which still has to end a loop of folds.
static int64_t allowanceOf(const GreedyOptions &options) {
  if (!options.bounded)
    return kNoLimit;
  int64_t rewrites = options.config.getMaxNumRewrites();
  int64_t iterations = std::max<int64_t>(options.config.getMaxIterations(), 1);
  if (rewrites == kNoLimit)
    return 0;
  return rewrites < INT64_MAX / 2 / iterations ? rewrites * iterations
                                               : kNoLimit;
}

/// Calls the driver once for each iteration, which is the only way to see
/// where one ends. Only the strict modes carry state from one to the next.
static void iterate(Harness &harness, Operation *op,
                    const FrozenRewritePatternSet &patterns,
                    GreedyRewriteConfig config) {
  Run &run = harness.run;
  Outcome &outcome = run.getOutcome();
  int64_t limit = config.getMaxIterations();
  bool singly = config.getStrictness() == GreedyRewriteStrictness::AnyOp;
  if (singly)
    config.setMaxIterations(1);

  while (outcome.iterations != limit) {
    // Few runs that converge still change anything after two iterations.
    if (!singly || outcome.iterations >= 2 || (limit != kNoLimit && limit < 6))
      harness.history.wake();
    bool converged = true;
    for (Region &region : op->getRegions()) {
      bool changed = false;
      harness.configure(config, &region);
      converged &=
          succeeded(applyPatternsGreedily(region, patterns, config, &changed));
      outcome.changed |= changed;
      harness.endIteration();
      if (run.hasStopped())
        return;
    }
    outcome.iterations = singly ? outcome.iterations + 1 : limit;
    if (converged)
      return;
  }
  outcome.converged = limit == 0;
}

llvm::Expected<Outcome> lathe::applyGreedily(Operation *op, const Job &job,
                                             GreedyOptions options) {
  if (!op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    return misuse(describe(op) +
                  " is not isolated from above, so the greedy driver cannot "
                  "rewrite its regions; run it on the enclosing function or "
                  "module, or list the ops for apply_op_patterns_greedily");
  Harness harness(job, /*greedy=*/true);
  harness.mustConverge = options.mustConverge;
  if (Region *scope = options.config.getScope()) {
    if (!op->isAncestor(scope->getParentOp()) &&
        !scope->findAncestorOpInRegion(*op))
      return misuse("the scope is neither in nor around " + describe(op));
    if (!op->isAncestor(scope->getParentOp()) && job.atomic)
      return misuse("an atomic run cannot have a scope around its op");
    harness.run.pinned.push_back(scope->getParentOp());
  }
  return harness.execute(op, allowanceOf(options), [&] {
    iterate(harness, op, job.patterns.freeze(), options.config);
    harness.noteUnvisitedRoot(op);
  });
}

/// Returns the closest region around all `ops`, or null.
static Region *commonRegion(ArrayRef<Operation *> ops) {
  Region *region = ops.front()->getParentRegion();
  for (Operation *op : ops)
    while (region && !region->findAncestorOpInRegion(*op))
      region = region->getParentRegion();
  return region;
}

llvm::Expected<Outcome> lathe::applyToOps(ArrayRef<Operation *> ops,
                                          const Job &job,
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

  Harness harness(job, /*greedy=*/true);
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
    harness.run.pinned.push_back(scope->getParentOp());
  } else {
    for (Operation *op : ops)
      roots.insert(topOf(op));
  }
  return harness.execute(roots.getArrayRef(), allowanceOf(options), [&] {
    std::optional<Holder> holder;
    if (!config.getScope())
      config.setScope(holder.emplace(roots.getArrayRef()).getRegion());
    harness.configure(config, nullptr);
    Outcome &outcome = harness.run.getOutcome();
    outcome.converged &= succeeded(applyOpPatternsGreedily(
        ops, job.patterns.freeze(), config, &outcome.changed));
    harness.endIteration();
  });
}

namespace {
/// The ops that a walk has yet to visit.
struct Itinerary final : Observer {
  void notifyOperationErased(Operation *op) override { ops.erase(op); }
  Touched<Operation> ops;
};

struct Scout final : RewritePattern {
  Scout(MLIRContext *context, Itinerary &itinerary)
      : RewritePattern(MatchAnyOpTypeTag(), 1, context), itinerary(itinerary) {}
  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &) const override {
    itinerary.ops.insert(op);
    return failure();
  }
  Itinerary &itinerary;
};
} // namespace

/// The walk crashes if a pattern erases the next op. We can refuse that to the
/// user's patterns but not to MLIR's, so for those it only sets the order.
static void scoutAndApply(Operation *op,
                          const FrozenRewritePatternSet &patterns,
                          Itinerary &itinerary, Run &run) {
  RewritePatternSet scout(op->getContext());
  scout.add<Scout>(op->getContext(), itinerary);
  walkAndApplyPatterns(op, std::move(scout));

  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(op->getContext());
  rewriter.setListener(&run);
  for (Operation *next : itinerary.ops.get())
    (void)applicator.matchAndRewrite(next, rewriter);
}

llvm::Expected<Outcome> lathe::walkAndApply(Operation *op, const Job &job) {
  Harness harness(job, /*greedy=*/false);
  Run &run = harness.run;
  run.walking = llvm::none_of(job.patterns.getEntries(),
                              [](auto &entry) { return entry.source.empty(); });
  run.pinned.push_back(op);
  // A walk cannot be ended early, and crashes on the empty blocks that a failed
  // pattern may have left. So they are stuffed until it is over.
  std::optional<std::vector<OwningOpRef<ModuleOp>>> stuffing;
  run.halt = [&](PatternRewriter &) {
    if (!stuffing) {
      stuffing.emplace();
      op->walk([&](Block *block) {
        if (block->empty() && !block->getParent()->hasOneBlock())
          block->push_back(
              *stuffing->emplace_back(ModuleOp::create(op->getLoc())));
      });
    }
    return success();
  };
  Itinerary itinerary;
  if (!run.walking)
    run.addObserver(itinerary);
  return harness.execute(isolatedScopeOf(op), /*allowance=*/0, [&] {
    if (run.walking)
      walkAndApplyPatterns(op, job.patterns.freeze(), &run);
    else
      scoutAndApply(op, job.patterns.freeze(), itinerary, run);
    stuffing.reset();
    harness.endIteration();
    harness.noteUnvisitedRoot(op);
  });
}
