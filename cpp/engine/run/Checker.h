//===- Checker.h - Finds invalid IR and who made it -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_CHECKER_H
#define LATHE_ENGINE_RUN_CHECKER_H

#include "engine/run/Dominance.h"
#include "engine/run/LocalCheck.h"
#include "engine/run/Run.h"

#include <deque>

namespace lathe {

/// Implements `Checks::Default` and `Checks::Full`. It records `dominance` (see
/// `explainDominance`), `invalid-ir` (the op, and as details the verifier's
/// message and notes), `invalid-ir-or-input` (the same, with no step) and
/// `unreported-change` (the op).
///
/// A step of the user's that breaks what it touched stops the run at once,
/// because MLIR's folders may crash on the result. The whole IR is verified at
/// the end, or with full checks after each step.
class Checker final : public Observer {
public:
  /// A conversion passes through invalid IR by design, and so is not checked
  /// `stepwise`.
  explicit Checker(Run &run, bool stepwise = true);

private:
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

  struct Fault {
    mlir::Operation *root;
    Complaint complaint;
  };
  std::optional<Fault> findFault();
  /// Verifies everything. A fault is blamed on the last step, and ends the run.
  bool verifyLastStep();
  void checkFarReachingStep();
  /// Without `culprit`, blames the last step that touched the faulty op.
  void report(const Fault &fault, std::optional<Step> culprit);
  /// Whether the fault is one that the screen would have missed in the input.
  bool mayBeInherited(const Fault &fault);
  std::optional<Step> lastStepNear(mlir::Operation *op);
  void log(mlir::Operation *op) {
    touches.emplace_back(op, steps.back().index);
  }

  Run &run;
  const bool stepwise, full;
  LocalCheck local;
  std::optional<Vacancy> vacancy;

  std::deque<Step> steps;
  /// The ops may be gone, and are only compared.
  std::deque<std::pair<mlir::Operation *, size_t>> touches;
  /// The first step since which symbols have been wrong.
  std::optional<Step> suspect;
  /// How many ops have been verified for far-reaching steps.
  uint64_t spent = 0;
  bool unverified = false, reported = false;

  /// For each pattern, the index of its `unreported-change` event.
  llvm::SmallDenseMap<unsigned, size_t> unreportedEvents;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_CHECKER_H
