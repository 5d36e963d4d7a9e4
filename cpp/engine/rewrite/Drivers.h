//===- Drivers.h - MLIR's pattern drivers, observed -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_DRIVERS_H
#define LATHE_ENGINE_REWRITE_DRIVERS_H

#include "engine/rewrite/PatternLibrary.h"
#include "engine/run/Run.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace lathe {

/// What every driver is given.
struct Job {
  PatternLibrary &patterns;
  Host &host;
  Checks checks;
  bool atomic;
  bool trace;
  Run::Conclude conclude;
};

struct GreedyOptions {
  mlir::GreedyRewriteConfig config;
  /// A run ends that makes far more rewrites than its input has ops. This many
  /// do not count, and `kNoLimit` lifts the bound.
  int64_t allowance = 0;
  /// Whether a run that does not converge has failed.
  bool mustConverge = true;
};

/// Each fails if the call itself was wrong, and else has the job concluded.
llvm::Error applyGreedily(mlir::Operation *op, const Job &job,
                          GreedyOptions options);
llvm::Error applyToOps(llvm::ArrayRef<mlir::Operation *> ops, const Job &job,
                       GreedyOptions options);
llvm::Error walkAndApply(mlir::Operation *op, const Job &job);

/// For `mlir_lathe.rewrite.threads`. After each iteration, `areAllDone` is told
/// whether `ops` have converged, and waits for the other threads.
llvm::Error applyToShare(llvm::ArrayRef<mlir::Operation *> ops, const Job &job,
                         const GreedyOptions &options,
                         llvm::function_ref<bool(bool)> areAllDone);

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_DRIVERS_H
