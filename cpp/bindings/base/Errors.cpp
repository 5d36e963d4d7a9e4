//===- Errors.cpp - How a slip reaches Python -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/base/Errors.h"

#include "bindings/base/Upstream.h"

void lathe::setUsageError(const char *message) {
  nb::object type =
      nb::module_::import_("mlir_lathe.support.errors").attr("UsageError");
  PyErr_SetString(type.ptr(), message);
}
