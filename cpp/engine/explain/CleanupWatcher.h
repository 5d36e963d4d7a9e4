//===- CleanupWatcher.h - What the driver does unasked --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_EXPLAIN_CLEANUPWATCHER_H
#define LATHE_ENGINE_EXPLAIN_CLEANUPWATCHER_H

#include "engine/run/Run.h"

namespace lathe {

/// Notices the changes of the greedy driver that no pattern asked for. Each
/// kind is one event, with the first few ops and the full count:
///
/// - `dead-code`: ops erased because the input never used them, in order of
///   erasure. Ops that a rewrite left unused are expected to go, and are not
///   listed. The detail `emptied` says that nothing is left in a root.
/// - `constants-moved`: constants that left their block.
/// - `blocks-merged`: branches whose target was merged with another block.
class CleanupWatcher final : public Observer {
public:
  explicit CleanupWatcher(Run &run) : run(run) {}

private:
  void survey(mlir::Operation *op) override;
  void beginStep(const Step &step, mlir::Operation *) override;
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;
  void notifyOperationModified(mlir::Operation *op) override;
  using Observer::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void endIteration() override;
  void finish(Outcome &outcome) override;

  void watchConstant(mlir::Operation *op);
  void watchBranch(mlir::Operation *op);
  void add(Event &event, OpSketch op);

  struct Constant {
    mlir::Block *block;
    /// Hoisting erases the location.
    OpSketch sketch;
  };

  Run &run;
  std::optional<Step> step;
  /// Dead in the input, or used by an op that was.
  llvm::DenseSet<mlir::Operation *> unwanted;
  /// Neither hoisting nor merging is announced. They show as a difference from
  /// what was last announced.
  llvm::DenseMap<mlir::Operation *, Constant> constants;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Block *, 2>>
      branches;

  Event dead{"dead-code", {}, {}, {}, 0};
  Event moved{"constants-moved", {}, {}, {}, 0};
  Event merged{"blocks-merged", {}, {}, {}, 0};
};

} // namespace lathe

#endif // LATHE_ENGINE_EXPLAIN_CLEANUPWATCHER_H
