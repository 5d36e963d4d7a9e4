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
  /// Whether to end a run that makes far more rewrites than its input has ops.
  bool bounded = true;
  /// Whether a run that does not converge has failed.
  bool mustConverge = true;
};

/// Each fails if the call itself was wrong, and else has the job concluded.
llvm::Error applyGreedily(mlir::Operation *op, const Job &job,
                          GreedyOptions options);
llvm::Error applyToOps(llvm::ArrayRef<mlir::Operation *> ops, const Job &job,
                       GreedyOptions options);
llvm::Error walkAndApply(mlir::Operation *op, const Job &job);

/// Whether rewriting each op in `root` on its own gives what `applyGreedily`
/// would. The caller must also know that no pattern calls Python.
bool canSplit(mlir::Operation *root, const Job &job,
              const GreedyOptions &options);

/// Does what `applyGreedily` does, with the ops in `root` divided among
/// `threads`. Meanwhile this thread keeps asking whether it `isInterrupted`.
llvm::Error applyInParallel(mlir::Operation *root, const Job &job,
                            const GreedyOptions &options, unsigned threads,
                            llvm::function_ref<bool()> isInterrupted);

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_DRIVERS_H
