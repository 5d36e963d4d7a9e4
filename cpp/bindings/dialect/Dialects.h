//===- Dialects.h - Loading dialects that Python defines ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_DIALECT_DIALECTS_H
#define LATHE_BINDINGS_DIALECT_DIALECTS_H

#include "bindings/support/Interop.h"

namespace lathe {

void populateDialects(nb::module_ &m);
void bindInterfaces(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_DIALECT_DIALECTS_H
