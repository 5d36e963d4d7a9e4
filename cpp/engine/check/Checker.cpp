//===- Checker.cpp - Is the IR valid --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Checks.h"

#include "engine/run/Recorder.h"
#include "engine/support/Ancestry.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace lathe;

namespace {
/// With full checks, compares every op before and after each of MLIR's own
/// patterns, and tells the run of those that changed without notice. Python
/// patterns need none of this, since we see each call that they make.
class Fingerprints final : public Observer {
public:
  explicit Fingerprints(Run &run) : run(run) {}

private:
  /// `OperationFingerPrint` also covers the parent and the blocks of an op,
  /// which change when the rewriter announces a block and not the op.
  static llvm::hash_code of(Operation *op) {
    return llvm::hash_combine(lookOf(op),
                              llvm::hash_combine_range(op->getOperands()));
  }

  bool wantsAttempts() const override { return true; }
  void beginAttempt(Operation *) override {
    if (!std::exchange(stale, false))
      return;
    before.clear();
    for (Operation *root : run.getRoots())
      root->walk([&](Operation *op) { before[op] = of(op); });
  }
  void beginStep(const Step &, Operation *) override { stale = true; }
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    // What is in a new op is the pattern's to arrange.
    op->walk([&](Operation *nested) { before.erase(nested); });
  }
  void notifyOperationModified(Operation *op) override { before.erase(op); }
  void endStep(const Step &step) override {
    if (step.kind != StepKind::Pattern || step.byUser)
      return;
    for (Operation *root : run.getRoots())
      root->walk([&](Operation *op) {
        auto known = before.find(op);
        if (known != before.end() && known->second != of(op))
          run.notifyUnreported(op);
      });
  }
  void endIteration() override { stale = true; }

  Run &run;
  DenseMap<Operation *, llvm::hash_code> before;
  bool stale = true;
};

class Checker final : public Observer {
public:
  Checker(Run &run, Extent extent, StepCheck *stepCheck)
      : run(run), extent(extent), stepCheck(stepCheck),
        full(stepCheck && run.getChecks() == Checks::Full) {}

private:
  llvm::Error admit() override;
  void survey(Operation *op) override {
    if (isSymbolic(op))
      symbolic[op] = describe(op);
  }
  bool wantsAttempts() const override { return full; }
  void beginAttempt(Operation *) override {
    if (full && unverified && !run.hasStopped())
      verifyRoots(run.getLastStep());
  }
  void beginStep(const Step &, Operation *) override { unverified = true; }
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    notifyOperationModified(op);
  }
  void notifyOperationModified(Operation *op) override;
  void notifyOperationErased(Operation *op) override;
  void notifyUnreported(Operation *op) override;
  void endStep(const Step &step) override;
  void endIteration() override { beginAttempt(nullptr); }
  void finish() override;

  /// A symbol, or an op that uses one.
  struct Symbolic {
    /// Covers what must agree between a symbol and its users.
    llvm::hash_code signature = 0;
    StringAttr name;
    bool hasChanged = false;
  };
  bool isSymbolic(Operation *op) {
    TraitCache::Traits known = traits.of(op);
    return known.symbol || known.symbolUser;
  }
  Symbolic describe(Operation *op);
  /// Verifying a function leaves out the symbols that it uses.
  void checkOuterSymbols(Operation *root);

  /// Logs what it takes to find the step behind a fault in `op`.
  void recordSurroundings(Operation *op);
  /// A fault ends the run. Without a `culprit`, Python looks for one.
  void verifyRoots(std::optional<Step> culprit);
  /// `root` is where the verifier found the fault, if it was asked.
  void report(const Complaint &complaint, Operation *root,
              std::optional<Step> culprit);

  Run &run;
  const Extent extent;
  StepCheck *const stepCheck;
  const bool full;
  TraitCache &traits = run.getTraits();
  DenseMap<Operation *, Symbolic> symbolic;
  bool unverified = false, anyNewSymbolUse = false, userFailedToReport = false;
};
} // namespace

void lathe::addChecks(Run &run, Extent extent) {
  if (run.getChecks() == Checks::Off)
    return;
  bool stepwise = extent >= Extent::Everything;
  if (stepwise && run.getChecks() == Checks::Full)
    run.observe<Fingerprints>(run);
  StepCheck *stepCheck = stepwise ? &run.observe<StepCheck>(run) : nullptr;
  run.observe<Checker>(run, extent, stepCheck);
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

Checker::Symbolic Checker::describe(Operation *op) {
  StringAttr name;
  if (traits.of(op).symbol)
    name = op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
  if (name && isa<FunctionOpInterface>(op))
    return {llvm::hash_combine(name, op->getAttr("function_type")), name};
  llvm::hash_code signature = op->getPropertiesStorageSize()
                                  ? op->hashProperties()
                                  : hash_value(op->getRawDictionaryAttrs());
  for (Value operand : op->getOperands())
    signature =
        llvm::hash_combine(signature, operand ? operand.getType() : Type());
  return {llvm::hash_combine(signature,
                             llvm::hash_combine_range(op->getResultTypes())),
          name};
}

void Checker::notifyOperationModified(Operation *op) {
  if (!isSymbolic(op))
    return;
  Symbolic now = describe(op), &before = symbolic[op];
  if (now.signature == before.signature)
    return;
  run.getOutcome().changes.add("SymbolChanged", op, before.name, now.name);
  anyNewSymbolUse |= traits.of(op).symbolUser;
  before = {now.signature, now.name, /*hasChanged=*/true};
}

void Checker::notifyOperationErased(Operation *op) {
  if (StringAttr name = symbolic.lookup(op).name)
    run.getOutcome().changes.add("SymbolChanged", op, name, StringAttr());
  symbolic.erase(op);
}

void Checker::checkOuterSymbols(Operation *root) {
  if (root->hasTrait<OpTrait::SymbolTable>() || isTopLevel(root))
    return;
  SymbolTableCollection tables;
  root->walk([&](SymbolUserOpInterface user) {
    std::optional<Complaint> complaint;
    if (symbolic.lookup(user).hasChanged)
      complaint = run.getVerifier().check(user.getLoc(), [&] {
        return succeeded(user.verifySymbolUses(tables));
      });
    if (!complaint)
      return WalkResult::advance();
    recordSurroundings(user);
    // Unless the input was part of a whole, the caller may yet declare it.
    bool fatal =
        run.getChecks() == Checks::Full || extent == Extent::StepsAndResult;
    run.record(fatal ? "InvalidIR" : "UnresolvedSymbol", std::optional<Step>(),
               user.getOperation(), OpSketch(user), complaint->message,
               complaint->notes);
    if (fatal)
      run.stop(StopReason::InvalidIR);
    return WalkResult::interrupt();
  });
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

llvm::Error Checker::admit() {
  if (extent != Extent::StepsAndResult)
    for (Operation *root : run.getRoots())
      if (llvm::Error error = run.getVerifier().admit(root))
        return error;
  return llvm::Error::success();
}

void Checker::notifyUnreported(Operation *op) {
  notifyOperationModified(op);
  run.record("UnreportedChange", run.getLastStep(), OpSketch(op));
  userFailedToReport |= run.getLastStep()->byUser;
}

void Checker::verifyRoots(std::optional<Step> culprit) {
  unverified = false;
  for (Operation *root : run.getRoots())
    if (std::optional<Complaint> complaint = run.getVerifier().verify(root))
      return report(*complaint, root, culprit);
}

void Checker::endStep(const Step &step) {
  if (!stepCheck || step.kind != StepKind::Pattern || run.hasStopped())
    return;
  std::optional<Complaint> doubt;
  if (step.byUser)
    doubt = run.getVerifier().check(step.root.loc,
                                    [&] { return stepCheck->looksValid(); });
  // An op's own verifier is never wrong, also about IR outside the roots.
  if (doubt && !doubt->message.empty())
    report(*doubt, nullptr, step);
  else if (full || doubt)
    verifyRoots(step);
  stepCheck->settle();
}

void Checker::finish() {
  auto isOver = [&] { return run.getStopReason() >= StopReason::InvalidIR; };
  if (extent == Extent::Input || isOver())
    return;
  if (unverified || run.getHost().hasCalledBack())
    verifyRoots(std::nullopt);
  for (Operation *root : run.getRoots())
    if (anyNewSymbolUse && !isOver())
      checkOuterSymbols(root);
  if (userFailedToReport && run.getChecks() == Checks::Full)
    run.stop(StopReason::UnreportedChange);
}

void Checker::recordSurroundings(Operation *op) {
  SmallVector<StringAttr> symbols;
  if (isSymbolic(op)) {
    symbols.push_back(describe(op).name);
    op->getAttrDictionary().walk(
        [&](SymbolRefAttr use) { symbols.push_back(use.getRootReference()); });
    llvm::erase(symbols, StringAttr());
  }
  SmallVector<Operation *> producers, children, ancestors;
  for (Value operand : op->getOperands())
    if (operand && operand.getDefiningOp())
      producers.push_back(operand.getDefiningOp());
  for (Region &region : op->getRegions())
    llvm::append_range(children, llvm::make_pointer_range(region.getOps()));
  for (Operation *parent = op; (parent = parent->getParentOp());)
    ancestors.push_back(parent);
  run.getOutcome().changes.add("Surroundings", op, symbols, producers, children,
                               ancestors);
}

/// A diagnostic has only a location, which many ops may share.
static Operation *findFaultyOp(Operation *root, Location loc) {
  Operation *first = nullptr, *failing = nullptr;
  SymbolTableCollection tables;
  auto isSound = [&](Operation *op) {
    auto user = dyn_cast<SymbolUserOpInterface>(op);
    return !llvm::is_contained(op->getOperands(), Value()) &&
           verifiesAlone(op) &&
           (!user || succeeded(user.verifySymbolUses(tables)));
  };
  root->walk([&](Operation *op) {
    if (op->getLoc() != loc)
      return WalkResult::advance();
    first = first ? first : op;
    if (isSound(op))
      return WalkResult::advance();
    failing = op;
    return WalkResult::interrupt();
  });
  return failing ? failing : first ? first : root;
}

void Checker::report(const Complaint &complaint, Operation *root,
                     std::optional<Step> culprit) {
  OpOperand *use =
      root && StringRef(complaint.message).contains("does not dominate")
          ? findUndominatedUse(root)
          : nullptr;
  if (use) {
    recordSurroundings(use->getOwner());
    run.record("UndominatedUse", culprit, use->getOwner(),
               OpSketch(use->getOwner()), use->getOperandNumber(),
               OpSketch(ownerOf(use->get())));
  } else {
    Operation *op = root ? root : topOf(run.getRoots().front());
    run.getVerifier().check(
        complaint.loc, [&] { return op = findFaultyOp(op, complaint.loc); });
    recordSurroundings(op);
    OpSketch sketch(op);
    sketch.loc = complaint.loc;
    run.record("InvalidIR", culprit, op, sketch, complaint.message,
               complaint.notes);
  }
  run.stop(StopReason::InvalidIR);
}
