//===- Drivers.cpp - MLIR's pattern drivers, observed ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Drivers.h"

#include "engine/rewrite/Harness.h"
#include "engine/run/Ancestry.h"
#include "engine/support/Text.h"
#include "engine/tools/CallbackPass.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;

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
    harness.iterate(op, options.config);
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
    harness.listenTo(config);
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
