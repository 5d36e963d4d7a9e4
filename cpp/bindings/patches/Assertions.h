//===- Assertions.h - The assertion trap on other threads -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_ASSERTIONS_H
#define LATHE_BINDINGS_PATCHES_ASSERTIONS_H

#include "engine/support/Patched.h"

#include "llvm/ADT/FunctionExtras.h"

namespace lathe {

/// Makes an assertion in `task` count as one of this thread, which has to wait
/// for it.
llvm::unique_function<void()>
withThisThreadsTrap(llvm::unique_function<void()> task);

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_ASSERTIONS_H
