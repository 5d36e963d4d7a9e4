//===- Conversion.cpp - MLIR's conversion driver, observed ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/ConversionDriver.h"

#include "engine/check/Checks.h"
#include "engine/conversion/ConversionGuard.h"
#include "engine/run/Recorder.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"
#include "engine/trace/Mirror.h"
#include "interpose/Interpose.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

/// The driver shows its rewriter only to patterns, and says nothing before it
/// commits. So it is given an op of this name before the root and one after.
static constexpr StringLiteral kProbeName = "builtin.lathe_probe";

namespace {
thread_local ConversionDriver *innermostDriver = nullptr;

/// It has the highest benefit, so that no pattern for any op sees a probe.
struct ProbePattern final : RewritePattern {
  explicit ProbePattern(MLIRContext *context)
      : RewritePattern(kProbeName, PatternBenefit(65'534), context) {}
  LogicalResult matchAndRewrite(Operation *,
                                PatternRewriter &rewriter) const override {
    return innermostDriver->probe(
        static_cast<ConversionPatternRewriter &>(rewriter));
  }
};
} // namespace

ConversionDriver *ConversionDriver::current() {
  return innermostDriver && &innermostDriver->run == Run::current()
             ? innermostDriver
             : nullptr;
}

ConversionDriver::ConversionDriver(Operation *root, const Job &job,
                                   const Target &target,
                                   const ConversionOptions &options)
    : run(job.host, &job.patterns, job.patterns.getEntries().size(), job.checks,
          /*atomic=*/true),
      recorder(run, job.trace, [this](const void *gone) { discard(gone); }),
      job(job), root(root), target(target), options(options),
      probeName(kProbeName, root->getContext()),
      castName(UnrealizedConversionCastOp::getOperationName(),
               root->getContext()) {}

LogicalResult ConversionDriver::bailOut(PatternRewriter &) {
  if (!probing)
    recorder.current().result = Legalization::Declined;
  return failure();
}

std::unique_ptr<GuardedRewriter>
ConversionDriver::makeGuard(PatternRewriter &given, Operation *op,
                            HandleListener &handles) {
  if (&given != rewriter)
    return std::make_unique<GuardedRewriter>(given, op, handles);
  return std::make_unique<ConversionGuard>(*rewriter, op, handles);
}

void ConversionDriver::drive() {
  // A conversion logs some items for each op, and growing would copy them all.
  run.getOutcome().changes.reserve(16 * run.getInputSize());
  convert();
  if (options.mode == ConversionMode::Analysis)
    run.getRoots().front()->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { legalizable.push_back(listed.contains(op)); });
}

Operation *ConversionDriver::findIllegalOp(Operation *op) const {
  // A cast that stays has a finding of its own, if it is a fault.
  if (isCast(op))
    return nullptr;
  Legality legality = target.classify(op);
  // A materialization has to use both the old types and the new.
  if (legality == Legality::Illegal ||
      (legality == Legality::DynamicallyIllegal && !materialized.contains(op)))
    return op;
  if (!op->getNumRegions() ||
      (legality == Legality::Legal && target.coversRegions(op)))
    return nullptr;
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Operation &nested : block)
        if (Operation *illegal = findIllegalOp(&nested))
          return illegal;
  return nullptr;
}

/// Fails if an op has lost an operand or a successor.
static llvm::Error checkNothingDangles(Operation *root) {
  Operation *broken = nullptr;
  root->walk([&](Operation *op) {
    if (llvm::is_contained(op->getOperands(), Value()) ||
        llvm::is_contained(op->getSuccessors(), nullptr))
      broken = op;
  });
  if (!broken)
    return llvm::Error::success();
  return misuse("a pattern erased IR that " + describe(broken) + " still uses");
}

void ConversionDriver::recordBridges() {
  run.getRoots().front()->walk([&](Operation *op) {
    if (isPendingCast(op) || materialized.contains(op))
      run.getOutcome().changes.add("Bridge", op, isPendingCast(op));
  });
}

void ConversionDriver::convert() {
  MLIRContext *context = root->getContext();
  Operation *scope = run.getRoots().front();
  ConversionTarget asking(*context);
  auto ask = [this](Operation *op) { return answer(op); };
  // MLIR finds a rule for the op's name much sooner than this one.
  asking.markUnknownOpDynamicallyLegal([&](Operation *op) {
    asking.addDynamicallyLegalOp(op->getName(), ask);
    return ask(op);
  });
  for (OperationName name : llvm::make_first_range(target.recursive)) {
    asking.addDynamicallyLegalOp(name, ask);
    asking.markOpRecursivelyLegal(
        name, [this](Operation *op) { return target.coversRegions(op); });
  }
  const FrozenRewritePatternSet &patterns = job.patterns.freeze(
      [&](RewritePatternSet &set) { set.add<ProbePattern>(context); });
  ConversionConfig config = options.config;
  config.listener = this;
  // The casts that this marks are then gone unless the conversion fails.
  config.attachDebugMaterializationKind |= config.buildMaterializations;

  // MLIR's patterns build the replacement of an op next to it.
  std::optional<TemporaryParent> parent;
  if (!root->getBlock() && !isa<ModuleOp>(root))
    parent.emplace(root);
  Block probes;
  for (int i = 0; i < 2; ++i)
    probes.push_back(
        Operation::create(OperationState(root->getLoc(), probeName)));
  Operation *ops[] = {&probes.front(), root, &probes.back()};

  bool converted = false;
  const char *assertion = nullptr;
  std::vector<Complaint> complaints = run.getVerifier().capture([&] {
    // MLIR's patterns and folders assert on ops that the user's have left
    // invalid. Jumping out leaks the driver's state, but the snapshot needs
    // none of it.
    assertion = trapAssertions([&] {
      converted = succeeded(
          options.mode == ConversionMode::Full
              ? applyFullConversion(ops, asking, patterns, config)
              : applyPartialConversion(ops, asking, patterns, config));
    });
  });
  heard.reset();
  parent.reset();
  rewriter = nullptr;
  if (!assertion)
    job.host.resumeHandles();
  if (assertion) {
    run.refuse(
        misuse("an assertion of MLIR failed" + recorder.describePlace() + ": " +
               Twine(assertion) +
               "; most likely an earlier pattern left an op invalid, or a type "
               "was converted to one that MLIR's patterns do not expect"));
    return;
  }

  bool committed =
      phase == Phase::Committing && options.mode != ConversionMode::Analysis;
  if (options.mode == ConversionMode::Analysis)
    for (Operation *op : recorder.unlegalized)
      listed.erase(op);
  if (!committed)
    recorder.finish(/*failed=*/true);
  if (converted) {
    for (const Complaint &complaint : complaints)
      emitError(complaint.loc, complaint.message);
    // Unverified, such an op would crash whoever reads it.
    if (job.checks == Checks::Off && userPatternApplied)
      if (llvm::Error error = checkNothingDangles(scope))
        run.refuse(std::move(error));
    if (Operation *op =
            root && !run.hasStopped() ? findIllegalOp(root) : nullptr) {
      run.record("LeftIllegal", OpSketch(op), materialized.contains(op));
      run.stop(StopReason::NotLegalized);
    }
  } else {
    if (committed && !run.hasStopped())
      run.record("CastRemains", complaints.back().loc,
                 complaints.back().message);
    for (const Complaint &complaint : ArrayRef(complaints).drop_back())
      run.record("ErrorReported", complaint.str());
    if (!run.hasStopped())
      run.stop(StopReason::NotLegalized);
  }
}

llvm::Expected<std::vector<Operation *>> ConversionDriver::execute() {
  struct InputCasts final : Observer {
    explicit InputCasts(ConversionDriver &driver) : driver(driver) {}
    void survey(Operation *op) override { driver.noteIfCast(op); }
    // Each pattern is then an attempt, also if its tree does not match.
    bool wantsAttempts() const override { return true; }
    ConversionDriver &driver;
  };
  noteIfCast(root);
  run.observe<InputCasts>(*this);
  run.observe<ChangeFeed>(/*defers=*/true);
  // Casts that stay are blamed on a pattern whatever the checks.
  run.observe<Recorder>(run);
  if (job.trace)
    addTracer(run);
  addChecks(run, options.mode == ConversionMode::Analysis
                     ? Extent::Input
                     : Extent::InputAndResult);

  Operation *scope = isolatedScopeOf(root);
  llvm::SaveAndRestore active(innermostDriver, this);
  UnheardChanges unheard(/*possible=*/true);
  auto conclude = [&](Outcome &outcome, ArrayRef<Operation *> roots) {
    if (outcome.stopReason >= StopReason::NotLegalized)
      recordBridges();
    job.conclude(outcome, roots);
  };
  if (llvm::Error error = run.execute(scope, *this, conclude))
    return error;

  std::vector<Operation *> ops;
  if (job.host.hasRaised())
    return ops;
  size_t position = 0;
  if (options.mode == ConversionMode::Analysis)
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (position < legalizable.size() && legalizable[position++])
        ops.push_back(op);
    });
  else if (!recorder.unlegalized.empty() && !run.hasFailed())
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (recorder.unlegalized.contains(op))
        ops.push_back(op);
    });
  return ops;
}

llvm::Expected<std::vector<Operation *>>
lathe::applyConversion(Operation *op, const Job &job, const Target &target,
                       const ConversionOptions &options) {
  if (op->getContext() != job.patterns.getContext())
    return misuse("the patterns belong to another context than the IR");
  if (!op->getBlock() && op->getNumOperands())
    return misuse(describe(op) + " is in no block, and the driver could cast "
                                 "its operands; insert it first");
  return ConversionDriver(op, job, target, options).execute();
}

SmallVector<Operation *> lathe::reconcileCasts(Operation *root) {
  SmallVector<UnrealizedConversionCastOp> casts;
  auto list = [&] {
    casts.clear();
    root->walk([&](UnrealizedConversionCastOp cast) {
      if (cast != root)
        casts.push_back(cast);
    });
  };
  list();
  reconcileUnrealizedCasts(casts);
  noteUnknownChange();
  list();
  return llvm::to_vector_of<Operation *>(casts);
}
