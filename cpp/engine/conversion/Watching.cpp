//===- Watching.cpp - Answering MLIR's conversion driver ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/ConversionDriver.h"

#include "engine/support/Text.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;

/// The driver recurses once for each generated op, and takes some kilobytes of
/// stack each time.
static constexpr unsigned kMaxRecursion = 1000;

//===----------------------------------------------------------------------===//
// While legalizing
//===----------------------------------------------------------------------===//

void ConversionTap::notifyOperationInserted(Operation *op,
                                            OpBuilder::InsertPoint previous) {
  ForwardingListener::notifyOperationInserted(op, previous);
  if (!previous.isSet()) {
    driver.recorder.inserted(op);
    driver.noteIfCast(op);
  }
  // MLIR's patterns move many ops, and are not blamed for that.
  if (!previous.isSet() || driver.job.trace || driver.run.isInUserPattern())
    static_cast<Listener &>(driver.run).notifyOperationInserted(op, previous);
}

void ConversionTap::notifyBlockInserted(Block *block, Region *previous,
                                        Region::iterator position) {
  ForwardingListener::notifyBlockInserted(block, previous, position);
  // A new signature rewires the branches to a block without notice.
  noteUnknownChange();
  if (!previous)
    driver.recorder.inserted(block);
  if ((!previous || driver.job.trace) && block->getParentOp())
    static_cast<Listener &>(driver.run)
        .notifyBlockInserted(block, previous, position);
}

void ConversionTap::notifyMatchFailure(
    Location loc, function_ref<void(Diagnostic &)> reason) {
  static_cast<Listener &>(driver.run).notifyMatchFailure(loc, reason);
  if (!driver.recorder.depth())
    return;
  Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
  reason(diagnostic);
  driver.recorder.current().reason = diagnostic.str();
}

void ConversionDriver::discard(const void *address) {
  ownCasts.erase(address);
  erasedWithUses.erase(address);
  recorder.unlegalized.erase(
      static_cast<Operation *>(const_cast<void *>(address)));
}

std::optional<bool> ConversionDriver::answer(Operation *op) {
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

bool ConversionDriver::beginPattern(unsigned pattern, Operation *) {
  recorder.setPattern(pattern);
  if (recorder.depth() > kMaxRecursion) {
    run.refuse(misuse("pattern '" + job.patterns.getEntries()[pattern].name +
                      "' is still rewriting what patterns made after " +
                      Twine(kMaxRecursion) +
                      " rounds, so its recursion is not bounded"));
    return false;
  }
  recorder.current().running = true;
  return true;
}

bool ConversionDriver::endPattern(unsigned pattern, Operation *op,
                                  bool applied) {
  const PatternLibrary::Entry &entry = job.patterns.getEntries()[pattern];
  Legalization::Attempt &attempt = recorder.getRunning();
  applied =
      applied && (attempt.result != Legalization::LeftRoot || isLegal(op));
  attempt.running = false;
  if (!applied) {
    if (attempt.reason.empty() && entry.converter)
      attempt.reason = findUnconvertible(op, *entry.converter);
    return false;
  }
  attempt.result = Legalization::Applied;
  userPatternApplied |= !entry.isBuiltIn();
  Listener &listener = run;
  if (!isReplaced(op)) {
    listener.notifyOperationModified(op);
    return true;
  }
  // MLIR's patterns have no guard that would have said so.
  if (entry.isBuiltIn()) {
    SmallVector<Value> values;
    if (job.trace)
      for (Value result : op->getResults())
        values.append(getReplacement(result));
    llvm::erase_if(values, [&](Value v) { return v.getDefiningOp() == op; });
    noteReplaced(op, values);
  }
  listener.notifyOperationErased(op);
  return true;
}

//===----------------------------------------------------------------------===//
// Before the commit
//===----------------------------------------------------------------------===//

llvm::Error ConversionDriver::checkBeforeCommit() {
  ConversionState state(*rewriter);
  Operation *scope = run.getRoots().front();
  if (state.isReplaced(scope))
    return misuse("a pattern replaced or erased " + describe(scope) +
                  ", which is the top-level op of this run and may only change "
                  "in place; run the conversion on an op around it");

  for (auto [address, pattern] : erasedWithUses) {
    auto *op = static_cast<Operation *>(const_cast<void *>(address));
    if (!state.isReplaced(op) ||
        llvm::any_of(op->getResults(), [&](Value result) {
          return state.getReplacement(result).front() != result;
        }))
      continue;
    SmallVector<Operation *> users, work(op->getUsers());
    while (!work.empty()) {
      Operation *user = work.pop_back_val();
      if (isPendingCast(user))
        llvm::append_range(work, user->getUsers());
      else if (!state.isReplaced(user) && !llvm::is_contained(users, user))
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

LogicalResult ConversionDriver::probe(ConversionPatternRewriter &given) {
  if (phase != Phase::Listing)
    return failure();
  rewriter = &given;
  recorder.start(ConversionState(given));
  phase = Phase::Legalizing;
  heard.emplace(/*possible=*/false);
  return success();
}

bool ConversionDriver::mayCommit() {
  if (phase == Phase::Legalizing && !run.hasStopped()) {
    if (llvm::Error error = checkBeforeCommit()) {
      run.refuse(std::move(error));
      return false;
    }
    recorder.finish(/*failed=*/false);
    phase = Phase::Committing;
    heard.reset();
    run.closeStep();
    if (options.mode == ConversionMode::Analysis)
      run.stop(StopReason::Analyzed);
  }
  return !run.hasStopped();
}

//===----------------------------------------------------------------------===//
// During the commit
//===----------------------------------------------------------------------===//

void ConversionDriver::notifyOperationErased(Operation *op) {
  // Where an op stood only serves to explain what the verifier finds. The
  // address of a cast may yet be that of an op that is built in its place.
  if (job.checks != Checks::Off && op->getBlock() && !isPendingCast(op)) {
    Operation *next = op->getNextNode();
    while (next && isPendingCast(next))
      next = next->getNextNode();
    run.getOutcome().changes.add("Erased", op, next);
  }
  discard(op);
  if (op == root)
    root = nullptr;
}
