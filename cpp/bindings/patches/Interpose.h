//===- Interpose.h - Redirecting the calls of a library -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_INTERPOSE_H
#define LATHE_BINDINGS_PATCHES_INTERPOSE_H

// Upstream's bindings reach MLIR through its C API alone, and MLIR reaches much
// of itself and all of the C library through imports. So import tables are the
// one place where we can see what they do.

#include "llvm/ADT/StringRef.h"

#include <dlfcn.h>

namespace lathe {

enum class Importer {
  /// Every library of upstream's bindings, loaded already or not.
  Bindings,
  Engine,
  /// This extension, which has copies of MLIR's inline functions.
  Self,
};

/// Has `applyRedirections` send the calls that `importer` makes to `symbol` to
/// `replacement`. Others still reach the real function by its name.
void redirectAddress(Importer importer, llvm::StringRef symbol,
                     void *replacement);

template <typename Function>
void redirect(Importer importer, llvm::StringRef symbol,
              Function *replacement) {
  redirectAddress(importer, symbol, reinterpret_cast<void *>(replacement));
}

/// The same for a function that C++ cannot name, or that this extension has
/// redirected for itself too. Returns the real one.
template <typename Function>
Function *redirectAndGet(Importer importer, const char *symbol,
                         Function *replacement) {
  redirect(importer, symbol, replacement);
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, symbol));
}

/// The symbols that have been redirected, in order.
const std::vector<std::string> &getRedirectedSymbols();

/// Changes the tables. Throws if nobody imports one of the symbols.
void applyRedirections();

/// Writes to an import table or a virtual table, and leaves its page as
/// protected as it was.
void overwrite(void **slot, void *value);

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_INTERPOSE_H
