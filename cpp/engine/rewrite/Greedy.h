//===- Greedy.h - The policy of the greedy driver -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_GREEDY_H
#define LATHE_ENGINE_REWRITE_GREEDY_H

#include "engine/rewrite/PatternDriver.h"

namespace lathe {

/// Has `run` record the changes of the greedy driver that no pattern asked for.
void watchCleanup(Run &run);

/// Subclasses say what the driver is applied to.
class GreedyDriver : public PatternDriver {
protected:
  GreedyDriver(const Job &job, const GreedyOptions &options);
  ~GreedyDriver() = default;

  /// Applies the driver to `next`, and returns whether it converged.
  bool rewrite(mlir::Region &next);
  /// `completed` iterations have not sufficed, and another begins.
  void beginIteration(int64_t completed);
  /// Gives back what `park` has taken.
  void unpark();
  /// Takes the IR away from the driver, which then finds nothing left to do.
  void park();

  const GreedyOptions &options;
  mlir::GreedyRewriteConfig config;

private:
  bool isFailure(StopReason reason) const override;
  mlir::LogicalResult bailOut(mlir::PatternRewriter &rewriter) override;
  mlir::Operation *getPinnedOp() const override {
    mlir::Region *scope = options.config.getScope();
    return scope ? scope->getParentOp() : nullptr;
  }

  /// What the driver is working on. The op-list driver has only a scope.
  mlir::Region *region = nullptr;
  /// Regions that have been emptied, and their blocks.
  llvm::SmallVector<std::pair<mlir::Region *, std::unique_ptr<mlir::Region>>, 0>
      parked;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_GREEDY_H
