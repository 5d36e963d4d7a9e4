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
                    job.checks, job.atomic) {
  if (job.checks != Checks::Off)
    recorder = &run.observe<Recorder>(run);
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

void PatternDriver::wakeRecorder() {
  if (!recorder)
    recorder = &run.observe<Recorder>(run);
  recorder->wake();
}

void PatternDriver::didRewrite() {
  constexpr uint64_t kPerOp = 20;
  // Full checks make each rewrite as costly as the IR is large.
  uint64_t base = job.checks == Checks::Full ? 2'000 : 50'000;
  uint64_t bound = allowance == kNoLimit
                       ? UINT64_MAX
                       : allowance + base + kPerOp * run.getInputSize();
  if (++numRewrites + Recorder::kLookBack >= std::min(bound, driverLimit))
    wakeRecorder();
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
