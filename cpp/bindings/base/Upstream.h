//===- Upstream.h - The headers of upstream's bindings --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_BASE_UPSTREAM_H
#define LATHE_BINDINGS_BASE_UPSTREAM_H

// The engine needs assertions on, but nanobind would then check for the GIL at
// each change of a reference count, which is a twentieth of a pattern's call.
#define NDEBUG
#include <nanobind/nanobind.h>
#undef NDEBUG
#include <cassert>

#include "mlir/Bindings/Python/IRCore.h"
#include "mlir/CAPI/IR.h"

namespace nb = nanobind;

namespace lathe {

/// The classes behind `mlir.ir`.
namespace upstream = mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;

} // namespace lathe

#endif // LATHE_BINDINGS_BASE_UPSTREAM_H
