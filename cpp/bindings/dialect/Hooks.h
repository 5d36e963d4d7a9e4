//===- Hooks.h - The methods of a class as hooks of MLIR ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_DIALECT_HOOKS_H
#define LATHE_BINDINGS_DIALECT_HOOKS_H

#include "bindings/support/Interop.h"
#include "engine/dialect/DefinedDialect.h"

namespace lathe {

Datum readDatum(nb::handle object, mlir::MLIRContext *context);
nb::object exportDatum(const Datum &datum);

/// `source` is a `LentClass` of support/lending.py.
std::shared_ptr<Origin> makeOrigin(nb::handle source);

/// Returns the class of an `origin`. None once the interpreter is exiting.
nb::object getClass(const Origin &origin);

void bindHooks(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_DIALECT_HOOKS_H
