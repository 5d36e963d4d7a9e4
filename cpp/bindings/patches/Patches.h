//===- Patches.h - The patches of upstream's bindings ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_PATCHES_H
#define LATHE_BINDINGS_PATCHES_PATCHES_H

// Only this folder changes what upstream's bindings do, or reads what they keep
// private. interpose/README.md lists each patch, and what needs it.

#include "bindings/patches/Handles.h"
#include "interpose/Interpose.h"

namespace lathe::patches {

void trackHandles();
void checkReaders();
void routeMutators();
void followSymbols();
void cacheValueTypes();
void exposeDefinedClasses();
void bindBorrowedContexts(nb::module_ &m);

/// Gives the class `type` a method, in place of upstream's.
inline void defineMethod(nb::handle type, PyMethodDef &method) {
  type.attr(method.ml_name) = nb::steal(
      PyDescr_NewMethod(reinterpret_cast<PyTypeObject *>(type.ptr()), &method));
}

template <typename T>
void checkArgument(T argument) {
  if constexpr (std::is_same_v<T, MlirModule>)
    handles::checkLive(argument);
  else if constexpr (llvm::is_one_of<T, MlirOperation, MlirValue, MlirBlock,
                                     MlirRegion, MlirOpOperand>::value)
    handles::checkLive(argument.ptr);
}

template <auto Function>
struct Checked;
template <typename Result, typename... Arguments,
          Result (*Function)(Arguments...)>
struct Checked<Function> {
  static Result call(Arguments... arguments) {
    (checkArgument(arguments), ...);
    return Function(arguments...);
  }
};

/// Makes upstream's bindings call `Replacement` in place of the C API's
/// function `name`, after checking that no argument has expired.
template <auto Replacement>
void hook(llvm::StringRef name) {
  redirectAddress(Importer::Bindings, name,
                  reinterpret_cast<void *>(Checked<Replacement>::call));
}

// Each goes through the frame around the IR, if there is one, and may throw.

/// Puts `op`, which is new or has a place already, before `before` in `block`.
void placeOp(mlir::Operation *op, mlir::Block *block, mlir::Operation *before);
void eraseOp(MlirOperation op);
void updateOp(mlir::Operation *op, llvm::function_ref<void()> change);

/// Like `SymbolTable::lookupSymbolIn`, without a look at each symbol.
mlir::Operation *lookupSymbolIn(mlir::Operation *owner, mlir::StringAttr name);

} // namespace lathe::patches

#endif // LATHE_BINDINGS_PATCHES_PATCHES_H
