//===- Classes.h - The classes of Python dialects -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_CLASSES_H
#define LATHE_BINDINGS_PATCHES_CLASSES_H

#include "bindings/base/Upstream.h"

namespace lathe::patches {

/// What the patches ask of the package's dialects. Each gives None, or false,
/// for MLIR's own.
struct DefinedClasses {
  nb::object (*ofOp)(mlir::OperationName);
  nb::object (*ofTypeOrAttribute)(mlir::TypeID, mlir::Dialect *);
  /// Whether a dialect of the context has hooks, which keep it on one thread.
  bool (*needsOneThread)(mlir::MLIRContext *);
};

/// Null until the first such dialect is loaded.
inline const DefinedClasses *definedClasses = nullptr;

} // namespace lathe::patches

namespace lathe {

/// The class of an op of a Python dialect.
std::optional<nb::object> definedClassOf(mlir::OperationName name);

/// Lets the subclasses of `cls` have further bases. Nanobind's metaclass
/// refuses that, and can be neither subclassed nor changed from Python, so this
/// replaces its `tp_init`.
void allowMixins(nb::handle cls);

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_CLASSES_H
