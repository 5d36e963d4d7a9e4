//===- Harness.h - A run of a pattern driver ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_HARNESS_H
#define LATHE_ENGINE_REWRITE_HARNESS_H

#include "engine/rewrite/Drivers.h"
#include "engine/run/Checker.h"
#include "engine/run/CleanupWatcher.h"
#include "engine/run/Fingerprints.h"
#include "engine/run/HandleKeeper.h"
#include "engine/run/History.h"

namespace lathe {

constexpr int64_t kNoLimit = mlir::GreedyRewriteConfig::kNoLimit;

/// A run with its observers, and the bound on its length.
class Harness {
public:
  Harness(const Job &job, bool greedy);

  /// `allowance` is added to the bound, and `kNoLimit` lifts it.
  llvm::Expected<Outcome> execute(llvm::ArrayRef<mlir::Operation *> roots,
                                  int64_t allowance,
                                  llvm::function_ref<void()> driver);

  /// Applies the greedy driver to the regions of `ops`. After each iteration,
  /// `agree` may overrule whether it has converged.
  void iterate(llvm::ArrayRef<mlir::Operation *> ops,
               mlir::GreedyRewriteConfig config,
               llvm::function_ref<bool(bool)> agree = nullptr);

  /// For other drivers: prepares `config`, and is told of each return.
  void listenTo(mlir::GreedyRewriteConfig &config);
  void endIteration();

  void noteUnvisitedRoot(mlir::Operation *op);

  Run run;
  bool mustConverge = true;

private:
  mlir::LogicalResult halt(mlir::PatternRewriter &rewriter);

  History history;
  const Job &job;
  HandleKeeper handleKeeper;
  std::optional<CleanupWatcher> cleanupWatcher;
  std::optional<Fingerprints> fingerprints;
  std::optional<Checker> checker;
  uint64_t rewritesPerIteration = kNoLimit;
  /// What the greedy driver is working on. Either may be null.
  mlir::Region *scope = nullptr, *region = nullptr;
  /// Regions that `halt` has emptied, and their blocks.
  llvm::SmallVector<std::pair<mlir::Region *, std::unique_ptr<mlir::Region>>, 0>
      parked;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_HARNESS_H
