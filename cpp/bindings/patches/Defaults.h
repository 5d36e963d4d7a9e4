//===- Defaults.h - What `with` has made current in mlir.ir ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_DEFAULTS_H
#define LATHE_BINDINGS_PATCHES_DEFAULTS_H

// Upstream keeps a stack of default contexts, locations and insertion points
// for each thread. These are its own accessors, less their costly casts.

#include "bindings/base/Upstream.h"

namespace lathe {

/// All of these are for use inside `callPython`.
mlir::Location defaultLocation();
upstream::PyInsertionPoint *defaultInsertionPoint();
void setDefaultInsertionPoint(const upstream::PyOperationRef &before,
                              mlir::Block *block);

/// Moves the insertion points on the stack past `op`, which is about to be
/// erased, as MLIR's rewriter does with its own.
void stepOver(mlir::Operation *op);

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_DEFAULTS_H
