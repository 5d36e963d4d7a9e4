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
void populateBorrowedContexts(nb::module_ &m);

/// After this, a thread that waits for MLIR's workers never holds the GIL.
void letWorkersCallPython();

inline void populateTools(nb::module_ &m) {
  letWorkersCallPython();
  populatePasses(m);
  populateBorrowedContexts(m);
}

} // namespace lathe

#endif // LATHE_BINDINGS_TOOLS_TOOLS_H
