//===- Patterns.h - Patterns that are defined in Python -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_REWRITE_PATTERNS_H
#define LATHE_BINDINGS_REWRITE_PATTERNS_H

#include "bindings/support/Interop.h"
#include "engine/rewrite/PatternLibrary.h"

namespace lathe {

/// Where `mlir_lathe.rewrite` compiles patterns to: a library for our drivers,
/// or a set that belongs to someone else.
///
/// It borrows the Python functions in it, since the garbage collector could not
/// see a cycle through here. Whoever holds it must hold them.
struct PyLibrary {
  void add(UserPattern pattern);
  void add(mlir::RewritePatternSet &&set);
  mlir::MLIRContext *getContext() const {
    return fromPython<mlir::MLIRContext *>(context);
  }

  nb::object context;
  std::unique_ptr<PatternLibrary> library;
  /// For someone else's set: it, and what its patterns must keep alive.
  mlir::RewritePatternSet *foreignSet = nullptr;
  std::shared_ptr<nb::object> owner = nullptr;
};

/// Adds a Python list of patterns, rules and sets to `set`, which any driver
/// may then apply. It needs the GIL, and throws what compiling them raises.
void populateFromPython(mlir::RewritePatternSet &set, nb::handle patterns);

void bindPatterns(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_REWRITE_PATTERNS_H
