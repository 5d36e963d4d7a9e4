//===- DriverPolicy.h - What one driver needs of a run --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_DRIVERPOLICY_H
#define LATHE_ENGINE_RUN_DRIVERPOLICY_H

#include "engine/run/Events.h"

#include "mlir/IR/PatternMatch.h"

namespace lathe {

class GuardedRewriter;
class HandleListener;

/// All that a `Run` knows of the driver that it watches.
class DriverPolicy {
public:
  /// Calls MLIR's driver.
  virtual void drive() = 0;

  /// Whether a run that stopped for `reason` is undone if it is atomic.
  virtual bool isFailure(StopReason reason) const {
    return reason != StopReason::Finished;
  }

  /// Runs `body`, which applies `pattern` to `root`.
  virtual mlir::LogicalResult
  apply(unsigned pattern, mlir::Operation *root,
        llvm::function_ref<mlir::LogicalResult()> body) {
    return body();
  }
  /// What a pattern does in place of its work once the run has stopped.
  virtual mlir::LogicalResult bailOut(mlir::PatternRewriter &rewriter) {
    return mlir::failure();
  }
  /// Called after each pattern that applied and each fold.
  virtual void didRewrite() {}

  /// Runs `body`, a Python pattern, if this driver has a guard of its own for
  /// it.
  using GuardedBody =
      llvm::function_ref<mlir::LogicalResult(GuardedRewriter &)>;
  virtual std::optional<mlir::LogicalResult>
  guard(mlir::PatternRewriter &rewriter, mlir::Operation *root,
        HandleListener &handles, GuardedBody body) {
    return std::nullopt;
  }

  /// An op that has to stay where it is, besides the roots of the run.
  virtual mlir::Operation *getPinnedOp() const { return nullptr; }
  /// Whether the driver keeps erased ops until the end, and may roll back.
  virtual bool defersChanges() const { return false; }

protected:
  ~DriverPolicy() = default;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_DRIVERPOLICY_H
