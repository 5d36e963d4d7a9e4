//===- Upstream.h - What all of the bindings share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_BASE_UPSTREAM_H
#define LATHE_BINDINGS_BASE_UPSTREAM_H

// With assertions on, nanobind would check for the GIL at each change of a
// reference count, which is a twentieth of a pattern's call.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define NDEBUG
#include <nanobind/nanobind.h>
#pragma pop_macro("NDEBUG")
#include <cassert>

#include "engine/support/Text.h"

#include "mlir/Bindings/Python/IRCore.h"
#include "mlir/CAPI/IR.h"

namespace nb = nanobind;

namespace lathe {

/// The classes behind `mlir.ir`.
namespace upstream = mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;

/// Reaches Python as `mlir_lathe.UsageError`.
struct UsageError : std::runtime_error {
  explicit UsageError(const llvm::Twine &message)
      : std::runtime_error(message.str()) {}
};

/// Raises a `UsageError` the way that a C function does.
inline void setUsageError(const char *message) {
  nb::object type =
      nb::module_::import_("mlir_lathe.support.errors").attr("UsageError");
  PyErr_SetString(type.ptr(), message);
}

/// Throws `error`, if it is one, as a `UsageError`.
inline void orThrow(llvm::Error error) {
  if (error)
    throw UsageError(llvm::toString(std::move(error)));
}

template <typename T>
T orThrow(llvm::Expected<T> value) {
  orThrow(value.takeError());
  return std::move(*value);
}

// Each adds a part of the extension, which `mlir_lathe/_lathe/*.pyi` describes.
void bindActions(nb::module_ &m);
void bindAnalysis(nb::module_ &m);
void bindConversionDriver(nb::module_ &m);
void bindConversionPatterns(nb::module_ &m);
void bindConverter(nb::module_ &m);
void bindDialects(nb::module_ &m);
void bindDrivers(nb::module_ &m);
void bindInterfaces(nb::module_ &m);
void bindLibrary(nb::module_ &m);
void bindLog(nb::module_ &m);
void bindParser(nb::module_ &m);
void bindPasses(nb::module_ &m);
void bindPatches(nb::module_ &m);
void bindPatterns(nb::module_ &m);
void bindRewriter(nb::module_ &m);
void bindRules(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_BASE_UPSTREAM_H
