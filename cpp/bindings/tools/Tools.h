//===- Tools.h - Bindings for passes and lathe-opt ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_TOOLS_TOOLS_H
#define LATHE_BINDINGS_TOOLS_TOOLS_H

#include "bindings/support/Interop.h"

namespace lathe {

void populatePasses(nb::module_ &m);
void populatePipelines(nb::module_ &m);
void populateBorrowedContexts(nb::module_ &m);

inline void populateTools(nb::module_ &m) {
  populatePasses(m);
  populatePipelines(m);
  populateBorrowedContexts(m);
}

/// The op that a Python pass is running on in this thread, or null.
mlir::Operation *opOfRunningPass();

} // namespace lathe

#endif // LATHE_BINDINGS_TOOLS_TOOLS_H
