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

} // namespace lathe

#endif // LATHE_BINDINGS_TOOLS_TOOLS_H
