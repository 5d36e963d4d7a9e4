//===- Lookup.h - Making mlir.ir aware of defined dialects ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_DIALECT_LOOKUP_H
#define LATHE_BINDINGS_DIALECT_LOOKUP_H

#include "engine/dialect/DefinedDialect.h"

namespace lathe {

/// Has `mlir.ir` give the ops, types and attributes of defined dialects the
/// classes that were loaded into their context.
void exposeClasses();

/// Turns the context's threading off for good. Hooks then run in the order of
/// the IR, on the caller's thread, where their exceptions can reach the caller,
/// and no thread of MLIR ever waits for the GIL.
void keepSingleThreaded(DefinedDialect &dialect);

} // namespace lathe

#endif // LATHE_BINDINGS_DIALECT_LOOKUP_H
