//===- Hooks.h - What we do between mlir.ir and MLIR ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_HANDLES_HOOKS_H
#define LATHE_BINDINGS_HANDLES_HOOKS_H

#include "bindings/handles/Handles.h"
#include "bindings/support/Interpose.h"

namespace lathe {

/// Makes every use of an expired handle raise.
void installStaleChecks();

/// Sends the changes that `mlir.ir` makes during a callback through its frame.
void installMutationHooks();

namespace detail {
template <typename T>
using HasPointer = decltype(std::declval<T>().ptr);

template <typename T>
void checkArgument(T argument) {
  if constexpr (llvm::is_detected<HasPointer, T>::value)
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
} // namespace detail

/// Makes `mlir.ir` call `Replacement` in place of the C API's function `name`,
/// after checking that no argument has expired.
template <auto Replacement>
void hook(llvm::StringRef name) {
  interpose(upstreamSupportLibrary(), name,
            reinterpret_cast<void *>(detail::Checked<Replacement>::call));
}

} // namespace lathe

#endif // LATHE_BINDINGS_HANDLES_HOOKS_H
