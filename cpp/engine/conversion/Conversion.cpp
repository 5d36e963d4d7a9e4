//===- Conversion.cpp - MLIR's conversion driver, observed ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Conversion.h"

#include "engine/conversion/Casts.h"
#include "engine/conversion/ConversionGuard.h"
#include "engine/run/Ancestry.h"
#include "engine/run/Checker.h"
#include "engine/support/Assertions.h"
#include "engine/support/Text.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

/// The driver shows its rewriter only to patterns, and says nothing before it
/// commits. So it is given an op of this name before the root and one after.
static constexpr StringLiteral kProbeName = "builtin.lathe_probe";

/// The driver recurses once for each generated op and each fold in place.
static constexpr unsigned kMaxRecursion = 200;

namespace {
class Driver;
thread_local Driver *innermostDriver = nullptr;

/// Sits between the rewriter and the driver, which tells its own listener of
/// new IR only once that can no longer be rolled back.
struct Tap final : RewriterBase::ForwardingListener {
  Tap(OpBuilder::Listener *listener, Driver &driver)
      : ForwardingListener(listener), driver(driver) {}

  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override;
  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator position) override;
  void notifyMatchFailure(Location loc,
                          function_ref<void(Diagnostic &)> reason) override;
  Driver &driver;
};

/// As a listener, it hears of patterns as they run and of changes as they are
/// committed.
class Driver final : public Conversion, public RewriterBase::Listener {
public:
  Driver(Operation *root, const Job &job, const Target &target,
         const ConversionOptions &options);
  llvm::Expected<Outcome> execute(ConversionResult &result);
  LogicalResult probe(ConversionPatternRewriter &rewriter);

  bool isPendingCast(Operation *op) const override {
    return isa<UnrealizedConversionCastOp>(op) && !ownCasts.contains(op);
  }
  bool isLegal(Operation *op) const {
    return target.classify(op) == Legality::Legal;
  }
  void noteErasedWithUses(Operation *op) override {
    erasedWithUses[op] = *recorder.current().pattern;
  }
  void noteLeftRoot() override {
    recorder.current().result = Attempt::LeftRoot;
  }
  void noteIrreversible() override { recorder.markIrreversible(); }

  void noteIfCast(Operation *op) {
    if (isa<UnrealizedConversionCastOp>(op))
      ownCasts.insert(op);
  }

  Run run;
  LegalizationRecorder recorder;
  /// The casts of the input, of patterns and of materializations.
  llvm::DenseSet<const void *> ownCasts;
  const Job &job;

private:
  enum class Phase { Listing, Legalizing, Committing };

  std::optional<bool> answer(Operation *op);
  LogicalResult apply(unsigned pattern, Operation *op,
                      function_ref<LogicalResult()> body);
  llvm::Error checkBeforeCommit();
  bool mayCommit();
  void convert(ConversionResult &result);
  void discard(const void *address);

  void notifyPatternBegin(const Pattern &, Operation *op) override {
    probing = op->getName() == probeName;
    if (!probing)
      recorder.beginPattern(op);
  }
  void notifyPatternEnd(const Pattern &, LogicalResult status) override {
    if (!probing)
      recorder.endPattern(succeeded(status));
  }
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    if (!previous.isSet())
      noteIfCast(op);
  }
  void notifyOperationErased(Operation *op) override {
    job.host.willErase(op);
    discard(op);
    if (!mustRevive)
      return;
    gone.insert(op);
    noteGone(op->getResults());
    gone.insert_range(llvm::make_pointer_range(op->getRegions()));
  }
  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator) override {
    if (previous)
      job.host.didMove(block);
  }
  void notifyBlockErased(Block *block) override {
    job.host.willErase(block);
    if (!mustRevive)
      return;
    gone.insert(block);
    noteGone(block->getArguments());
  }
  void noteGone(ValueRange values) {
    for (Value value : values)
      gone.insert(value.getAsOpaquePointer());
  }

  Operation *root;
  const Target &target;
  const ConversionOptions &options;
  const OperationName probeName;
  std::function<void(const void *)> didDiscard;
  Phase phase = Phase::Listing;
  ConversionPatternRewriter *rewriter = nullptr;
  std::optional<Tap> tap;
  llvm::DenseMap<const void *, unsigned> erasedWithUses;
  /// For an analysis: the ops that the driver set out to legalize.
  llvm::DenseSet<Operation *> listed;
  bool probing = false, userPatternApplied = false;
  /// Handles expire when a pattern erases their IR, which a rollback may bring
  /// back. If there was one, this collects what has gone for good.
  bool mustRevive = false;
  llvm::DenseSet<const void *> gone;
};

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

Conversion *Conversion::current() {
  return innermostDriver && &innermostDriver->run == Run::current()
             ? innermostDriver
             : nullptr;
}

//===----------------------------------------------------------------------===//
// Watching
//===----------------------------------------------------------------------===//

void Tap::notifyOperationInserted(Operation *op,
                                  OpBuilder::InsertPoint previous) {
  ForwardingListener::notifyOperationInserted(op, previous);
  if (!previous.isSet()) {
    driver.recorder.inserted(op);
    driver.noteIfCast(op);
  }
  if (!previous.isSet() || driver.job.observe)
    static_cast<Listener &>(driver.run).notifyOperationInserted(op, previous);
}

void Tap::notifyBlockInserted(Block *block, Region *previous,
                              Region::iterator position) {
  ForwardingListener::notifyBlockInserted(block, previous, position);
  if (!previous)
    driver.recorder.inserted(block);
  if (driver.job.observe && block->getParentOp())
    static_cast<Listener &>(driver.run)
        .notifyBlockInserted(block, previous, position);
}

void Tap::notifyMatchFailure(Location loc,
                             function_ref<void(Diagnostic &)> reason) {
  static_cast<Listener &>(driver.run).notifyMatchFailure(loc, reason);
  if (!driver.recorder.depth())
    return;
  Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
  reason(diagnostic);
  driver.recorder.current().reason = diagnostic.str();
}

void Driver::discard(const void *address) {
  ownCasts.erase(address);
  erasedWithUses.erase(address);
  recorder.unlegalized.erase(
      static_cast<Operation *>(const_cast<void *>(address)));
}

std::optional<bool> Driver::answer(Operation *op) {
  if (op->getName() == probeName)
    return phase != Phase::Listing && mayCommit();
  // The driver first lists the ops, and only wants to know which to skip.
  if (phase == Phase::Listing) {
    if (options.mode == ConversionMode::Analysis)
      listed.insert(op);
    return target.recursive.contains(op->getName()) && isLegal(op);
  }

  // A listener that is set while a pattern runs would not outlast it.
  if (OpBuilder &builder = *rewriter; !tap)
    builder.setListener(&tap.emplace(builder.getListener(), *this));
  recorder.beginQuery(op);
  if (recorder.repeats() > kMaxRecursion) {
    run.refuse(misuse("the folder of " + describe(op) +
                      " keeps reporting a change in place"));
    return true;
  }
  Legality legality = isPendingCast(op) ? Legality::Legal : target.classify(op);
  if (run.shouldBailOut() && legality != Legality::Illegal)
    legality = Legality::DynamicallyIllegal;
  recorder.endQuery(op, legality);
  if (legality == Legality::Legal)
    return true;
  // An analysis is a partial conversion that no op can fail, and that is then
  // undone. MLIR's own is the same, but shows its callbacks a detached copy.
  if (!run.hasStopped() && (legality == Legality::Unknown ||
                            options.mode == ConversionMode::Analysis))
    return std::nullopt;
  return false;
}

/// The driver gives this reason only to its debug log.
static std::string findUnconvertible(Operation *op,
                                     const TypeConverter &converter) {
  SmallVector<Type> converted;
  for (auto [noun, values] :
       {std::pair("operand", ValueRange(op->getOperands())),
        std::pair("result", ValueRange(op->getResults()))})
    for (auto [index, value] : llvm::enumerate(values))
      if (failed(converter.convertType(value, converted)))
        return llvm::formatv("its type converter has no conversion for {0}, "
                             "the type of {1} #{2}",
                             value.getType(), noun, index);
  return {};
}

LogicalResult Driver::apply(unsigned pattern, Operation *op,
                            function_ref<LogicalResult()> body) {
  const PatternLibrary::Entry &entry = job.patterns.getEntries()[pattern];
  Attempt &attempt = recorder.current();
  attempt.pattern = pattern;
  if (recorder.depth() > kMaxRecursion) {
    run.refuse(misuse("pattern '" + entry.name +
                      "' is still rewriting what "
                      "patterns made after " +
                      Twine(kMaxRecursion) +
                      " rounds, so its recursion is not bounded"));
    return failure();
  }

  uint64_t step = run.getNumSteps();
  recorder.setRunning(true);
  bool applied =
      succeeded(body()) && (attempt.result != Attempt::LeftRoot || isLegal(op));
  recorder.setRunning(false);
  if (!applied) {
    if (attempt.reason.empty() && entry.converter)
      attempt.reason = findUnconvertible(op, *entry.converter);
    return failure();
  }
  attempt.result = Attempt::Applied;
  attempt.step = step;
  userPatternApplied |= !entry.source.empty();
  Listener &listener = run;
  if (rewriter->getImpl().wasOpReplaced(op))
    listener.notifyOperationErased(op);
  else
    listener.notifyOperationModified(op);
  return success();
}

//===----------------------------------------------------------------------===//
// Before the commit
//===----------------------------------------------------------------------===//

llvm::Error Driver::checkBeforeCommit() {
  const RewriterState &state = rewriter->getImpl();
  Operation *scope = run.getRoots().front();
  if (state.wasOpReplaced(scope))
    return misuse("a pattern replaced or erased " + describe(scope) +
                  ", which is the top-level op of this run and may only change "
                  "in place; run the conversion on an op around it");

  for (auto [address, pattern] : erasedWithUses) {
    auto *op = static_cast<Operation *>(const_cast<void *>(address));
    if (!state.wasOpReplaced(op) ||
        llvm::any_of(op->getResults(), [&](Value result) {
          return state.lookupOrDefault(result, {}, true).front() != result;
        }))
      continue;
    SmallVector<Operation *> users, work(op->getUsers());
    while (!work.empty()) {
      Operation *user = work.pop_back_val();
      if (isPendingCast(user))
        llvm::append_range(work, user->getUsers());
      else if (!state.wasOpReplaced(user) && !llvm::is_contained(users, user))
        users.push_back(user);
    }
    if (!users.empty())
      return misuse("pattern '" + job.patterns.getEntries()[pattern].name +
                    "' erased " + describe(op) + ", which is still used by " +
                    describe(users) +
                    " after the conversion; replace it, or convert its users");
  }
  return llvm::Error::success();
}

LogicalResult Driver::probe(ConversionPatternRewriter &given) {
  if (phase != Phase::Listing)
    return failure();
  rewriter = &given;
  recorder.start(given.getImpl());
  phase = Phase::Legalizing;
  return success();
}

bool Driver::mayCommit() {
  if (phase == Phase::Legalizing && !run.hasStopped()) {
    if (llvm::Error error = checkBeforeCommit()) {
      run.refuse(std::move(error));
      return false;
    }
    recorder.finish(/*failed=*/false);
    mustRevive = recorder.hasRolledBack();
    phase = Phase::Committing;
    if (options.mode == ConversionMode::Analysis)
      run.stop();
  }
  return !run.hasStopped();
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

Driver::Driver(Operation *root, const Job &job, const Target &target,
               const ConversionOptions &options)
    : run(job.host, &job.patterns, job.patterns.getEntries().size(), job.checks,
          /*atomic=*/true),
      recorder(run, bool(job.observe), didDiscard), job(job), root(root),
      target(target), options(options),
      probeName(kProbeName, root->getContext()) {
  didDiscard = [this](const void *address) {
    discard(address);
    this->options.didDiscard(address);
  };
  run.halt = [this](PatternRewriter &) {
    if (!probing)
      recorder.current().result = Attempt::Declined;
    return failure();
  };
  run.deferring = true;
  run.onInput = [this](Operation *op) { noteIfCast(op); };
  run.aroundPattern = [this](unsigned pattern, Operation *op, auto body) {
    return apply(pattern, op, body);
  };
  run.makeGuard = [this](PatternRewriter &given, Operation *op,
                         HandleListener &handles) {
    return &given == rewriter
               ? std::make_unique<ConversionGuard>(*rewriter, op, handles)
               : nullptr;
  };
}

void Driver::convert(ConversionResult &result) {
  MLIRContext *context = root->getContext();
  Operation *scope = run.getRoots().front();
  ConversionTarget asking(*context);
  auto ask = [this](Operation *op) { return answer(op); };
  asking.markUnknownOpDynamicallyLegal(ask);
  for (const auto &[name, rule] : target.recursive) {
    asking.addDynamicallyLegalOp(name, ask);
    asking.markOpRecursivelyLegal(name, [&rule = rule](Operation *op) {
      Legality legality = rule(op);
      return legality == Legality::Legal || legality == Legality::Unknown;
    });
  }
  const FrozenRewritePatternSet &patterns = job.patterns.freeze(
      [&](RewritePatternSet &set) { set.add<ProbePattern>(context); });
  ConversionConfig config = options.config;
  config.listener = this;
  // The casts that this marks are then gone unless the conversion fails.
  config.attachDebugMaterializationKind |= config.buildMaterializations;

  // MLIR's patterns build the replacement of an op next to it.
  std::optional<Holder> holder;
  if (!root->getBlock() && !isa<ModuleOp>(root))
    holder.emplace(root);
  Block probes;
  for (int i = 0; i < 2; ++i)
    probes.push_back(
        Operation::create(OperationState(root->getLoc(), probeName)));
  Operation *ops[] = {&probes.front(), root, &probes.back()};

  bool converted = false;
  std::optional<std::string> assertion;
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
  holder.reset();
  rewriter = nullptr;
  if (assertion) {
    run.refuse(
        misuse("an assertion of MLIR failed" + recorder.describePlace() + ": " +
               *assertion +
               "; most likely an earlier pattern left an op invalid, or a type "
               "was converted to one that MLIR's patterns do not expect"));
    return recorder.abandon();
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
  } else {
    run.markFailed();
    if (committed && !run.hasStopped())
      run.record(explainLeftoverCast(
          scope, complaints.back(), *this,
          [&](Operation *op) { return recorder.makerOf(op); }));
    for (const Complaint &complaint : ArrayRef(complaints).drop_back())
      result.errors.push_back(complaint.str());
  }
  run.endIteration();
}

llvm::Expected<Outcome> Driver::execute(ConversionResult &result) {
  // Each pattern is then an attempt, also if its tree does not match.
  struct : Observer {
    bool wantsAttempts() const override { return true; }
  } eager;
  run.addObserver(eager);
  if (job.observe)
    run.addObserver(job.observe(run));
  std::optional<Checker> checker;
  if (job.checks != Checks::Off && options.mode != ConversionMode::Analysis)
    run.addObserver(checker.emplace(run, /*stepwise=*/false));

  // Undoing an analysis makes new ops, so they are listed by position.
  Operation *scope = isolatedScopeOf(root);
  std::vector<bool> legalizable;
  llvm::SaveAndRestore active(innermostDriver, this);
  llvm::Expected<Outcome> outcome = run.execute(scope, [&] {
    convert(result);
    if (options.mode == ConversionMode::Analysis)
      scope->walk<WalkOrder::PreOrder>(
          [&](Operation *op) { legalizable.push_back(listed.contains(op)); });
  });
  if (!outcome || job.host.hasRaised())
    return outcome;

  if (mustRevive && !run.hasFailed()) {
    job.host.redirectHandles([&](const void *address) {
      return gone.contains(address) ? nullptr : const_cast<void *>(address);
    });
    scope->walk([&](Block *block) { job.host.didMove(block); });
  }
  outcome->changed = recorder.hasChanged() && !run.hasFailed();
  result.all = std::move(recorder.all);
  result.rolledBack = std::move(recorder.rolledBack);
  result.failure = std::move(recorder.failure);
  size_t position = 0;
  if (options.mode == ConversionMode::Analysis)
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (position < legalizable.size() && legalizable[position++])
        result.ops.push_back(op);
    });
  else if (!recorder.unlegalized.empty() && !run.hasFailed())
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (recorder.unlegalized.contains(op))
        result.ops.push_back(op);
    });
  return outcome;
}

llvm::Expected<Outcome> lathe::applyConversion(Operation *op, const Job &job,
                                               const Target &target,
                                               const ConversionOptions &options,
                                               ConversionResult &result) {
  if (op->getContext() != job.patterns.getContext())
    return misuse("the patterns belong to another context than the IR");
  if (!op->getBlock() && op->getNumOperands())
    return misuse(describe(op) + " is in no block, and the driver could cast "
                                 "its operands; insert it first");
  return Driver(op, job, target, options).execute(result);
}
