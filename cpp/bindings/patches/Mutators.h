//===- Mutators.h - Changes that a driver gets to hear of -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_MUTATORS_H
#define LATHE_BINDINGS_PATCHES_MUTATORS_H

// Each goes through the frame around the IR, if there is one, and may throw.

#include "bindings/base/Upstream.h"

namespace lathe::patches {

/// Puts `op`, which is new or has a place already, before `before` in `block`.
void placeOp(mlir::Operation *op, mlir::Block *block, mlir::Operation *before);
void eraseOp(MlirOperation op);
void updateOp(mlir::Operation *op, llvm::function_ref<void()> change);

} // namespace lathe::patches

#endif // LATHE_BINDINGS_PATCHES_MUTATORS_H
