//===- Conversion.h - Dialect conversion, for Python ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_CONVERSION_CONVERSION_H
#define LATHE_BINDINGS_CONVERSION_CONVERSION_H

#include "bindings/support/Interop.h"

#include "mlir/Transforms/DialectConversion.h"

namespace lathe {

/// A `mlir_lathe.TypeConverter` in one context. Like a `PyLibrary`, it borrows
/// its Python functions.
struct PyConverter {
  nb::object context;
  std::unique_ptr<mlir::TypeConverter> converter;
  /// Whether a callback has failed, so that the cache may hold a wrong answer.
  bool spoiled = false;
};

} // namespace lathe

#endif // LATHE_BINDINGS_CONVERSION_CONVERSION_H
