//===- PatternDriver.cpp - What the greedy and walk drivers share ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/PatternDriver.h"

#include "engine/analysis/Changes.h"
#include "engine/support/Text.h"
#include "engine/trace/Mirror.h"

using namespace mlir;
using namespace lathe;

PatternDriver::PatternDriver(const Job &job)
    : job(job), run(job.host, &job.patterns, job.patterns.getEntries().size(),
                    job.checks, job.atomic),
      recorder(run.observe<Recorder>(run, job.checks != Checks::Off)) {
  if (job.trace)
    addTracer(run);
}

llvm::Error PatternDriver::execute(ArrayRef<Operation *> roots, int64_t allowed,
                                   Extent extent) {
  if (roots.front()->getContext() != job.patterns.getContext())
    return misuse("the patterns belong to another context than the IR");
  allowance = allowed;

  UnheardChanges heard(/*possible=*/false);
  run.observe<ChangeFeed>();
  addChecks(run, extent);
  return run.execute(roots, *this, job.conclude);
}

LogicalResult PatternDriver::apply(unsigned pattern, Operation *root,
                                   function_ref<LogicalResult()> body) {
  return job.patterns.getEntries()[pattern].isBuiltIn()
             ? run.surviveAssertions(root, pattern, body)
             : body();
}

void PatternDriver::didRewrite() {
  constexpr uint64_t kPerOp = 20;
  // Full checks make each rewrite as costly as the IR is large.
  uint64_t base = job.checks == Checks::Full ? 2'000 : 50'000;
  uint64_t bound = allowance == kNoLimit
                       ? UINT64_MAX
                       : allowance + base + kPerOp * run.getInputSize();
  if (++numRewrites + Recorder::kLookBack >= std::min(bound, driverLimit))
    recorder.wake();
  if (numRewrites >= bound)
    run.stop(StopReason::RewriteBound, bound);
}

void PatternDriver::noteUnvisitedRoot(Operation *op) {
  if (!job.patterns.hasUserPatterns())
    return;
  for (auto [index, entry] : llvm::enumerate(job.patterns.getEntries())) {
    // Patterns that share a matcher are tried together.
    unsigned first = index;
    if (entry.root != op->getName() || entry.isBuiltIn())
      continue;
    while (std::optional<unsigned> previous =
               job.patterns.getEntries()[first].previous)
      first = *previous;
    if (!run.getOutcome().counts[first].tried)
      run.record("RootNotVisited", PatternIndex(index), OpSketch(op));
  }
}
