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
  /// An extra observer, made for the run and kept by the caller.
  llvm::function_ref<Observer &(Run &)> observe = nullptr;
};

struct GreedyOptions {
  mlir::GreedyRewriteConfig config;
  /// Whether to end a run that makes far more rewrites than its input has ops.
  bool bounded = true;
  /// Whether a run that does not converge has failed.
  bool mustConverge = true;
};

/// Besides the events of the observers, each records `root-not-visited` (the
/// op, in a step of the pattern) if a pattern could only match the op given.
llvm::Expected<Outcome> applyGreedily(mlir::Operation *op, const Job &job,
                                      GreedyOptions options);
llvm::Expected<Outcome> walkAndApply(mlir::Operation *op, const Job &job);

llvm::Expected<Outcome> applyToOps(llvm::ArrayRef<mlir::Operation *> ops,
                                   const Job &job, GreedyOptions options);

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_DRIVERS_H
