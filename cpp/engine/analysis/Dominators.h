//===- Dominators.h - Dominance in IR that keeps changing -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_DOMINATORS_H
#define LATHE_ENGINE_ANALYSIS_DOMINATORS_H

// These answer as `DominanceInfo` and `PostDominanceInfo` do when they are new.
// They keep what the reported changes leave valid, so asking after each rewrite
// costs no more than the rewrite.

#include "mlir/IR/Operation.h"

namespace lathe {

enum class Direction { Forward, Backward };

/// `Backward` asks about post-dominance.
bool properlyDominates(mlir::Operation *a, mlir::Operation *b,
                       Direction direction);
bool properlyDominates(mlir::Block *a, mlir::Block *b, Direction direction);
bool properlyDominates(mlir::Value value, mlir::Operation *op);

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_DOMINATORS_H
