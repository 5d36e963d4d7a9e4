//===- BorrowedContexts.cpp - Contexts that Python does not own -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/tools/Tools.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

/// Makes `wrapper`, a new `ir.Context`, stand for the context at `address`. It
/// must not die before `returnContext`, or it would destroy that context.
static void borrowContext(PyMlirContext &wrapper, uintptr_t address) {
  std::destroy_at(&wrapper);
  new (&wrapper) PyMlirContext(wrap(reinterpret_cast<MLIRContext *>(address)));
}

/// Leaves `wrapper` with an empty context of its own.
static void returnContext(PyMlirContext &wrapper) {
  // The old object is overwritten: its destructor would destroy the context.
  new (&wrapper) PyMlirContext(mlirContextCreateWithThreading(false));
}

void lathe::populateBorrowedContexts(nb::module_ &m) {
  m.def("borrow_context", borrowContext);
  m.def("return_context", returnContext);
}
