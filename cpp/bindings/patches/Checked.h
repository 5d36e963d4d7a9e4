//===- Checked.h - C API calls that refuse expired handles ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_CHECKED_H
#define LATHE_BINDINGS_PATCHES_CHECKED_H

#include "bindings/patches/Handles.h"
#include "bindings/patches/Interpose.h"

namespace lathe::patches {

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
  redirect(Importer::Bindings, name, Checked<Replacement>::call);
}

} // namespace lathe::patches

#endif // LATHE_BINDINGS_PATCHES_CHECKED_H
