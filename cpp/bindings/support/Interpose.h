//===- Interpose.h - Observing upstream's bindings ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_INTERPOSE_H
#define LATHE_BINDINGS_SUPPORT_INTERPOSE_H

#include "llvm/ADT/StringRef.h"

namespace lathe {

/// Sends the calls that one loaded library makes to the imported function
/// `symbol` to `replacement`. Other libraries still reach the
/// real function by its name. `library` is any address inside the library.
///
/// Upstream's bindings offer no hooks, but they reach MLIR through its C API
/// alone, so their import table is the one place where we can see what they
/// do. Throws if the library does not import `symbol`.
void interpose(const void *library, llvm::StringRef symbol, void *replacement);

/// An address in the library that implements the classes of `mlir.ir`.
const void *upstreamSupportLibrary();

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_INTERPOSE_H
