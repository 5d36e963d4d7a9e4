//===- Patches.h - Every patch of MLIR and its bindings -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_PATCHES_H
#define LATHE_BINDINGS_PATCHES_PATCHES_H

// Only this folder changes what MLIR or upstream's bindings do, or reads what
// they keep private. Patches.cpp lists each patch, and what would retire it.

#include "bindings/base/Upstream.h"

namespace lathe::patches {

/// Applies them all, and gives `m` the list as `patches`.
void install(nb::module_ &m);

// Each of these installs one entry of the list.
void trackHandles();
void watchFreedMemory();
void followMovedBlocks();
void keepIdentities();
void checkReaders();
void catchInListSlots();
void routeMutators();
void fenceOtherDrivers();
void refreshSymbolTables();
void cacheValueTypes();
void exposeDefinedClasses();
void keepHooksOnOneThread();
void confineDiagnosticHandlers();
void adaptThreadPools();
void trapEngineAssertions();
void breakEngineLoops();

/// Gives the class `type` a method, in place of upstream's.
inline void defineMethod(nb::handle type, PyMethodDef &method) {
  type.attr(method.ml_name) = nb::steal(
      PyDescr_NewMethod(reinterpret_cast<PyTypeObject *>(type.ptr()), &method));
}

void bindBorrowedContexts(nb::module_ &m);

} // namespace lathe::patches

#endif // LATHE_BINDINGS_PATCHES_PATCHES_H
