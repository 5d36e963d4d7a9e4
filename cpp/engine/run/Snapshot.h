//===- Snapshot.h - A copy of the IR to go back to ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SNAPSHOT_H
#define LATHE_ENGINE_RUN_SNAPSHOT_H

#include "engine/run/Host.h"

#include "mlir/IR/OwningOpRef.h"

namespace lathe {

class Snapshot {
public:
  /// Each root must be isolated from above or top-level, or the copy would
  /// count among the users of the values around it.
  Snapshot(llvm::ArrayRef<mlir::Operation *> roots, Host &host);

  /// Gives each root its old attributes and contents. The roots keep their
  /// identity, and handles from before the copy point at the old contents.
  void restore();

private:
  Host &host;
  llvm::SmallVector<
      std::pair<mlir::Operation *, mlir::OwningOpRef<mlir::Operation *>>, 1>
      copies;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SNAPSHOT_H
