//===- Handles.h - Keeping the handles of mlir.ir true --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_HANDLES_H
#define LATHE_BINDINGS_PATCHES_HANDLES_H

// A handle expires by itself when its IR is freed; see Registry.h. An expired
// op handle raises by upstream's own check, and the others by `checkLive`. All
// of this needs the GIL.

#include "bindings/base/Upstream.h"
#include "engine/run/Observer.h"

namespace lathe::handles {

/// Every live object of a class that nanobind made, handle or not.
std::vector<nb::object> allInstances();

/// Throws a `UsageError` if `address` is that of an expired handle.
void checkLive(const void *address);
void checkLive(MlirModule module);

/// Unlike `PyOperation::get`, this never throws.
bool pointsAt(upstream::PyOperation &handle, mlir::Operation *op);

/// Makes the handles to `op`, its results, its operands and its regions expire
/// although it has not been freed, and so for `block` and its arguments.
void suspend(mlir::Operation *op);
void suspend(mlir::Block *block);
/// Revives those whose IR has still not been freed.
void resume();

/// See `Host`.
Host::Time now();
void redirect(Host::Successor successor);

/// Handles keep the op around their block, and must follow when that changes.
void reparent(mlir::Block *block);
/// Does that for the blocks that threads without the GIL have moved.
void catchUp();

/// Erases `op`. To an op that outlives it, the values that it had have expired.
void destroy(mlir::Operation *op);

/// Undoes what upstream did to a handle of `op` ahead of a call that we then
/// refused: marking it as erased or as detached.
void reinstate(mlir::Operation *op);

/// Whether upstream is freeing an op handle, during which nothing may throw.
bool inDestructor();

/// The `ir.Module` or the op handle that will free the IR around `op`, or null.
nb::object findOwner(mlir::Operation *op);

} // namespace lathe::handles

#endif // LATHE_BINDINGS_PATCHES_HANDLES_H
