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

/// `definition` is the record that the Python side made of a class.
std::shared_ptr<Origin> makeOrigin(nb::handle definition);

/// Returns the class of an `origin`. Null once the interpreter is exiting.
nb::object getClass(const std::shared_ptr<Origin> &origin);

/// Lets go of every class. A class can refer to a context through its module's
/// globals, and the garbage collector does not see the reference back.
void releaseClasses();

nb::object toPython(TypeOrAttr instance);

} // namespace lathe

#endif // LATHE_BINDINGS_DIALECT_HOOKS_H
