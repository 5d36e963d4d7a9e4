//===- Fingerprints.h - Finds changes that were not announced -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_FINGERPRINTS_H
#define LATHE_ENGINE_CHECK_FINGERPRINTS_H

#include "engine/run/Run.h"

namespace lathe {

/// With full checks, compares every op before and after each of MLIR's own
/// patterns, and tells the run of those that changed without notice. Python
/// patterns need none of this, since we see each call that they make.
class Fingerprints final : public Observer {
public:
  explicit Fingerprints(Run &run) : run(run) {}

private:
  bool wantsAttempts() const override { return true; }
  void beginAttempt(unsigned, mlir::Operation *) override;
  void beginStep(const Step &, mlir::Operation *) override { stale = true; }
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;
  void notifyOperationModified(mlir::Operation *op) override;
  void endStep(const Step &step) override;
  void endIteration() override { stale = true; }

  Run &run;
  llvm::DenseMap<mlir::Operation *, llvm::hash_code> before;
  bool stale = true;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_FINGERPRINTS_H
