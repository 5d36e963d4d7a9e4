//===- Lookup.h - Making mlir.ir aware of defined dialects ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_DIALECT_LOOKUP_H
#define LATHE_BINDINGS_DIALECT_LOOKUP_H

#include "engine/dialect/DefinedDialect.h"

namespace lathe {

/// Has `mlir.ir` give the ops, types and attributes of `dialect` the classes
/// that were loaded into its context.
void exposeClasses(DefinedDialect &dialect);

/// Turns the context's threading off for good. Upstream's bindings hold the GIL
/// while they wait for MLIR's threads, which would wait for it in a hook.
void keepSingleThreaded(DefinedDialect &dialect);

} // namespace lathe

#endif // LATHE_BINDINGS_DIALECT_LOOKUP_H
