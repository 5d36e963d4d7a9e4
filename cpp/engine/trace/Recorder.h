//===- Recorder.h - Keeps the steps of a run ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TRACE_RECORDER_H
#define LATHE_ENGINE_TRACE_RECORDER_H

#include "engine/rewrite/PatternLibrary.h"
#include "engine/run/Run.h"
#include "engine/trace/Mirror.h"

#include <variant>

namespace lathe {

struct RecordedStep {
  /// One that the run counts, or else only a kind: `driver` for the changes
  /// that nobody announced, and `rollback` or `commit` in a conversion.
  using Cause = std::variant<Step, llvm::StringRef>;

  Cause cause;
  /// The op that the step began at, or 0.
  NodeId root;
  std::vector<Edit> edits;
};

struct Decline {
  /// How many steps came before it.
  size_t step;
  unsigned pattern;
  NodeId node;
  OpSketch root;
  std::string reason;
};

struct Recording {
  /// The cap. A record counts as its text plus `Mirror::kOverhead`.
  static constexpr size_t kInputBudget = 16 << 20, kStepBudget = 32 << 20,
                          kDeclineBudget = 8 << 20;
  /// What a step or a decline costs, for the name and location of its op.
  static constexpr size_t kRecordCost = 3 * Mirror::kOverhead;
  static constexpr size_t kMaxReasonLength = 10000;

  /// The function that the run was in, if there is one.
  std::string function;
  /// Insertions, parents first.
  std::vector<Edit> input;
  std::vector<RecordedStep> steps;
  std::vector<Decline> declines;
  /// If so, the steps have no edits.
  bool inputCut = false;
  uint64_t stepsCut = 0, declinesCut = 0;
};

class Recorder final : public Observer {
public:
  Recorder(Run &run, const PatternLibrary &library, Recording &recording)
      : run(run), library(library), recording(recording) {}

private:
  void survey(mlir::Operation *) override { start(); }
  bool wantsAttempts() const override { return true; }
  void beginAttempt(unsigned pattern, mlir::Operation *root) override;
  void notifyMatchFailure(
      mlir::Location,
      llvm::function_ref<void(mlir::Diagnostic &)> reason) override;
  void endAttempt(unsigned pattern, bool applied) override;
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
  void notifyRolledBack(uint64_t firstStep) override;
  void endIteration() override;
  void finish(Outcome &) override;

  void start();
  void placeInserted();
  void refreshAround(mlir::Operation *op);
  void resynchronize();
  void keep(RecordedStep::Cause cause, std::vector<Edit> edits);

  Run &run;
  const PatternLibrary &library;
  Recording &recording;
  bool started = false;
  /// Empty once the input or the steps have been cut off.
  std::optional<Mirror> mirror;
  size_t stepCost = 0, declineCost = 0;

  /// The attempts under way, as what they will be if they decline.
  llvm::SmallVector<Decline, 1> attempts;
  bool inPattern = false;
  NodeId stepRoot = 0;
  /// A pattern goes on to fill in the ops that it has inserted, so they are
  /// looked at when it is done.
  Touched<mlir::Operation> inserted;
  /// In a conversion: the blocks that the step has taken ops from, and the
  /// steps that still stand, each with the mirror's checkpoint before it.
  Touched<mlir::Block> vacated;
  std::vector<std::pair<uint64_t, size_t>> standing;
  /// Whether no pattern has been tried in this iteration yet.
  bool newIteration = true;
  /// Whether nothing has happened since the IR was last compared.
  bool compared = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_TRACE_RECORDER_H
