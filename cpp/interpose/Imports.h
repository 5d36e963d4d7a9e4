//===- Imports.h - Redirecting the calls of a library ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_INTERPOSE_IMPORTS_H
#define LATHE_INTERPOSE_IMPORTS_H

// Upstream's bindings reach MLIR through its C API alone, and MLIR reaches much
// of itself and all of the C library through imports. So import tables are the
// one place where we can see what they do. README.md lists every patch.

#include "llvm/Support/Error.h"

#include <dlfcn.h>

namespace lathe {

enum class Importer {
  /// Every library of upstream's bindings, loaded already or not.
  Bindings,
  Engine,
  /// This extension, which has copies of MLIR's inline functions.
  Self,
  Interpreter,
};

/// Has `applyRedirections` send the calls that `importer` makes to `symbol` to
/// `replacement`. Others still reach the real function by its name.
void redirectAddress(Importer importer, llvm::StringRef symbol,
                     void *replacement);

/// Returns the real function, for one that C++ cannot name or that this
/// extension has redirected for itself too.
template <typename Function>
Function *redirect(Importer importer, const char *symbol,
                   Function *replacement) {
  redirectAddress(importer, symbol, reinterpret_cast<void *>(replacement));
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, symbol));
}

std::vector<std::string> getRedirectedSymbols();

/// Changes the tables. Fails if MLIR or its bindings do not import a symbol.
llvm::Error applyRedirections();

/// Writes to an import table or a virtual table, and leaves its page as
/// protected as it was.
void overwrite(void **slot, void *value);

} // namespace lathe

#endif // LATHE_INTERPOSE_IMPORTS_H
