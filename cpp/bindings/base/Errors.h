//===- Errors.h - How a slip reaches Python -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_BASE_ERRORS_H
#define LATHE_BINDINGS_BASE_ERRORS_H

#include "llvm/Support/Error.h"

#include <stdexcept>

namespace lathe {

/// Reaches Python as `mlir_lathe.UsageError`.
struct UsageError : std::runtime_error {
  explicit UsageError(const llvm::Twine &message)
      : std::runtime_error(message.str()) {}
};

/// Raises a `UsageError` the way that a C function does.
void setUsageError(const char *message);

/// Throws `error`, if it is one, as a `UsageError`.
inline void orThrow(llvm::Error error) {
  if (error)
    throw UsageError(llvm::toString(std::move(error)));
}

template <typename T>
T orThrow(llvm::Expected<T> value) {
  orThrow(value.takeError());
  return std::move(*value);
}

} // namespace lathe

#endif // LATHE_BINDINGS_BASE_ERRORS_H
