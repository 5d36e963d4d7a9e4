//===- Checker.h - Is the IR valid, and who broke it ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_CHECKER_H
#define LATHE_ENGINE_CHECK_CHECKER_H

#include "engine/check/Blame.h"
#include "engine/check/Dominance.h"
#include "engine/check/StepCheck.h"

namespace lathe {

/// Implements `Checks::Default` and `Checks::Full`. It records `dominance` (see
/// `explainDominance`), `invalid-ir` (the op, and as details the verifier's
/// message and notes), `unresolved-symbol` (the same, for a symbol that the run
/// could not see) and `unreported-change` (the op).
///
/// MLIR's verifier judges the input and the result. A step of the user's that
/// breaks what it touched stops the run at once, because MLIR's folders may
/// crash on it. With full checks, all is verified after each step.
class Checker final : public Observer {
public:
  enum class Extent {
    Input,
    /// A conversion passes through invalid IR by design.
    InputAndResult,
    Everything,
    /// The caller has verified the input.
    StepsAndResult,
  };
  Checker(Run &run, Extent extent);

private:
  llvm::Error admit() override;
  void survey(mlir::Operation *op) override;
  bool wantsAttempts() const override { return full; }
  void beginAttempt(unsigned, mlir::Operation *) override;
  void beginStep(const Step &step, mlir::Operation *) override;
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyOperationModified(mlir::Operation *op) override;
  using Observer::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;
  void notifyBlockErased(mlir::Block *block) override;
  void notifyUnreported(mlir::Operation *op) override;
  void endStep(const Step &step) override;
  void endIteration() override;
  void finish(Outcome &outcome) override;

  /// Verifies the roots. A fault ends the run, and is blamed on `culprit` or
  /// else on what `blame` finds.
  void verifyRoots(std::optional<Step> culprit);
  /// Verifying a function leaves out the symbols that it uses.
  void checkOuterSymbols(mlir::Operation *root);
  /// `root` is where the verifier found the fault, if it was asked.
  void report(const Complaint &complaint, mlir::Operation *root,
              std::optional<Step> culprit);

  Run &run;
  const Extent extent;
  const bool stepwise, full;
  TraitCache traits;
  StepCheck stepCheck{traits};
  Blame blame{run, traits};
  std::optional<ReplacedOp> lastReplaced;
  bool unverified = false;

  /// For each pattern, the index of its `unreported-change` event.
  llvm::SmallDenseMap<unsigned, size_t> unreportedEvents;
  bool userFailedToReport = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_CHECKER_H
