//===- HandleKeeper.h - Tells the host of erased IR -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_HANDLEKEEPER_H
#define LATHE_ENGINE_RUN_HANDLEKEEPER_H

#include "engine/run/Run.h"

namespace lathe {

/// Keeps the interpreter's handles from outliving what they point at.
class HandleKeeper final : public Observer {
public:
  explicit HandleKeeper(Run &run) : run(run), host(run.getHost()) {}

private:
  void survey(mlir::Operation *op) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;
  void notifyBlockErased(mlir::Block *block) override;
  void endIteration() override;

  void watch(mlir::Block *block);

  Run &run;
  Host &host;
  /// Block arguments are erased without notice, so we look for missing ones.
  llvm::DenseSet<const void *> arguments;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_HANDLEKEEPER_H
