//===- Recorder.h - Logs what each step does ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_RECORDER_H
#define LATHE_ENGINE_RUN_RECORDER_H

#include "engine/run/Run.h"

namespace lathe {

/// Covers all of `op` but its location, its regions and what it refers to.
llvm::hash_code lookOf(mlir::Operation *op);

/// What an op was like at one time.
struct OpPicture {
  explicit OpPicture(mlir::Operation *op);
  /// `isCurrent` says that the op is still like this, and may be read.
  void describe(Log &log, bool isCurrent) const;

  mlir::Operation *address;
  OpSketch op;
  llvm::hash_code look;
  llvm::SmallVector<mlir::Value, 2> operands, results;
  llvm::SmallVector<mlir::Block *, 0> successors;
};

/// Writes `Outcome::changes`. That is at first only which op had which change.
/// To explain a loop takes the state of each op too, which is too slow until
/// the driver sees a limit coming.
class Recorder final : public Observer {
public:
  explicit Recorder(Run &run) : run(run), log(run.getOutcome().changes) {}

  /// How many rewrites before a limit it should be woken.
  static constexpr uint64_t kLookBack = 1000;

  /// Takes effect at the next step.
  void wake() { awake = true; }

private:
  void beginStep(const Step &step, mlir::Operation *root) override;
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override {
    touch(previous.isSet() ? "Moved" : "Inserted", op);
  }
  void notifyOperationModified(mlir::Operation *op) override {
    touch(replacing ? "Rewired" : "Modified", op);
  }
  void notifyUnreported(mlir::Operation *op) override { touch("Rewired", op); }
  using Observer::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;
  void endStep(const Step &step) override;
  void notifyRolledBack(uint64_t firstStep) override {
    log.add("RolledBack", firstStep);
  }

  void touch(const char *event, mlir::Operation *op);

  Run &run;
  Log &log;
  bool awake = false, detailed = false, replacing = false;
  /// A pattern goes on to fill in its ops, so they are described at its end.
  Touched<mlir::Operation> touched;
  /// A run may be endless. So now and then the log forgets what it had the
  /// time before.
  uint64_t numStepsAtTrim = 0;
  size_t sizeAtTrim = 0;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_RECORDER_H
