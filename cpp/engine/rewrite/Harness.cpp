//===- Harness.cpp - A run of a pattern driver ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Harness.h"

#include "engine/support/Text.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

/// The rewrites allowed for each op, and how many to record before a limit.
static constexpr uint64_t kPerOp = 20, kRecorded = 1000;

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
  uint64_t base = job.checks == Checks::Full ? 2'000 : 50'000, rewrites = 0;
  run.onRewrite = [&] {
    uint64_t bound = allowance == kNoLimit
                         ? UINT64_MAX
                         : allowance + base + kPerOp * run.getInputSize();
    if (++rewrites + kRecorded >= std::min(bound, rewritesPerIteration))
      history.wake();
    if (rewrites >= bound && !run.hasStopped()) {
      run.getOutcome().exhausted = true;
      run.stop(/*failure=*/mustConverge);
    }
  };

  llvm::Expected<Outcome> outcome = run.execute(roots, [&] {
    driver();
    run.getOutcome().converged &= !run.getOutcome().exhausted;
    if (!run.getOutcome().converged && mustConverge)
      run.markFailed();
  });
  if (outcome)
    job.patterns.completeCounts(outcome->counts);
  return outcome;
}

void Harness::noteUnvisitedRoot(Operation *op) {
  if (!job.patterns.hasUserPatterns())
    return;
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
LogicalResult Harness::halt(PatternRewriter &rewriter) {
  SmallVector<Operation *> queued;
  (scope ? scope : region)->walk([&](Operation *op) { queued.push_back(op); });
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

void Harness::listenTo(GreedyRewriteConfig &config) {
  config.setListener(&run);
  scope = config.getScope();
  run.halt = [this](PatternRewriter &rewriter) { return halt(rewriter); };
  rewritesPerIteration = config.getMaxNumRewrites();
  if (rewritesPerIteration <= kRecorded)
    history.wake();
}

void Harness::endIteration() {
  for (auto &[source, lot] : llvm::reverse(parked))
    source->getBlocks().splice(source->end(), lot->getBlocks());
  parked.clear();
  run.endIteration();
}

/// The driver is called once for each iteration, which is the only way to see
/// where one ends. Only the strict modes carry state from one to the next.
void Harness::iterate(ArrayRef<Operation *> ops, GreedyRewriteConfig config,
                      function_ref<bool(bool)> agree) {
  Outcome &outcome = run.getOutcome();
  int64_t limit = config.getMaxIterations();
  bool singly = config.getStrictness() == GreedyRewriteStrictness::AnyOp;
  // Each call sorts the patterns, and MLIR has many. If they are all there is,
  // nobody needs to see the end of the first iteration.
  bool unattended = !job.observe && !job.patterns.hasUserPatterns() &&
                    (limit == kNoLimit || limit >= 6) &&
                    config.getRegionSimplificationLevel() !=
                        GreedySimplifyRegionLevel::Aggressive;
  listenTo(config);

  while (outcome.iterations != limit) {
    // Few runs that converge still change anything after two iterations.
    if (!singly || outcome.iterations >= 2 || (limit != kNoLimit && limit < 6))
      history.wake();
    if (singly)
      config.setMaxIterations(unattended && !outcome.iterations ? 2 : 1);
    bool converged = true;
    for (Operation *op : ops) {
      for (Region &next : op->getRegions()) {
        bool changed = false;
        region = &next;
        if (!run.hasStopped())
          converged &= succeeded(applyPatternsGreedily(
              next, job.patterns.freeze(), config, &changed));
        outcome.changed |= changed;
      }
    }
    endIteration();
    if (run.hasStopped())
      return;
    outcome.iterations += config.getMaxIterations();
    if (agree ? agree(converged) : converged)
      return;
  }
  outcome.converged = limit == 0;
}
