//===- PatternDriver.h - What the greedy and walk drivers share -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_PATTERNDRIVER_H
#define LATHE_ENGINE_REWRITE_PATTERNDRIVER_H

#include "engine/check/Checks.h"
#include "engine/rewrite/Drivers.h"
#include "engine/run/Recorder.h"

namespace lathe {

constexpr int64_t kNoLimit = mlir::GreedyRewriteConfig::kNoLimit;

/// Has `run` record the changes of the greedy driver that no pattern asked for.
void watchCleanup(Run &run);

/// A run with the usual observers, and the bound on its length.
class PatternDriver : public DriverPolicy {
public:
  /// `allowance` is added to the bound, and `kNoLimit` lifts it.
  llvm::Error execute(llvm::ArrayRef<mlir::Operation *> roots,
                      int64_t allowance, Extent extent = Extent::Everything);

protected:
  explicit PatternDriver(const Job &job);
  ~PatternDriver() = default;

  /// Records the patterns that could only match `op`.
  void noteUnvisitedRoot(mlir::Operation *op);
  /// A limit may be near: records the steps from the next one on in detail.
  void wakeRecorder();

  const Job &job;
  Run run;
  /// After so many rewrites, a limit of the driver's may be near.
  uint64_t driverLimit = kNoLimit;

private:
  void didRewrite() override;

  /// Without checks there is nothing to blame, and so none until it is woken.
  Recorder *recorder = nullptr;
  int64_t allowance = 0;
  uint64_t numRewrites = 0;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_PATTERNDRIVER_H
