//===- Drivers.h - Calling the drivers from Python ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_REWRITE_DRIVERS_H
#define LATHE_BINDINGS_REWRITE_DRIVERS_H

#include "bindings/support/Interop.h"
#include "engine/rewrite/Drivers.h"

namespace lathe {

/// Runs `driver` with the job that `options`, a
/// `mlir_lathe.rewrite.running.Job`, describes. Returns what its `read`
/// did, or throws what a callback raised.
nb::object runJob(llvm::ArrayRef<mlir::Operation *> ops, nb::handle options,
                  llvm::function_ref<llvm::Error(const Job &)> driver);

void bindDrivers(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_REWRITE_DRIVERS_H
