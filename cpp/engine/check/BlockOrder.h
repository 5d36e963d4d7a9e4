//===- BlockOrder.h - Which of two ops comes first ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_BLOCKORDER_H
#define LATHE_ENGINE_CHECK_BLOCKORDER_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// `Operation::isBeforeInBlock` renumbers the whole block after a few
/// insertions in one place, which makes asking after each rewrite quadratic.
/// This keeps wide labels and renumbers only a crowded stretch.
class BlockOrder {
public:
  /// Both ops must be in one block.
  bool isBefore(mlir::Operation *first, mlir::Operation *second);

  /// Must be called for each op that is inserted, moved or erased.
  void forget(mlir::Operation *op) { labels.erase(op); }
  void clear() { labels.clear(); }

private:
  void label(mlir::Operation *op);

  llvm::DenseMap<mlir::Operation *, uint64_t> labels;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_BLOCKORDER_H
