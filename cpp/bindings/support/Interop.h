//===- Interop.h - MLIR's C++ objects as mlir.ir objects ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_INTEROP_H
#define LATHE_BINDINGS_SUPPORT_INTEROP_H

#include "bindings/support/Upstream.h"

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

/// Each returns a handle of the most derived class, or None for null. An op
/// gives an `OpView`. The handle does not own the IR.
nb::object toPython(mlir::MLIRContext *context);
nb::object toPython(mlir::Operation *op);
nb::object toPython(mlir::Region *region);
nb::object toPython(mlir::Block *block);
nb::object toPython(mlir::Value value);
nb::object toPython(mlir::Type type);
nb::object toPython(mlir::Attribute attribute);
nb::object toPython(mlir::Location loc);

template <typename Range>
nb::list toPythonList(Range &&range) {
  nb::list list;
  for (auto element : range)
    list.append(toPython(element));
  return list;
}

/// Returns the handle that `object` is, or null. `nb::try_cast` would look the
/// class up each time.
template <typename Handle>
Handle *tryHandle(nb::handle object) {
  static auto *type =
      reinterpret_cast<PyTypeObject *>(nb::type<Handle>().ptr());
  return PyObject_TypeCheck(object.ptr(), type) && nb::inst_ready(object)
             ? nb::inst_ptr<Handle>(object)
             : nullptr;
}

/// Returns an `ir.Operation`, which is cheaper to make than a view.
upstream::PyOperationRef handleOf(mlir::Operation *op);
nb::object viewOf(upstream::PyOperationRef &op);

/// Returns the op around `block`, or the root of the conversion that has erased
/// it. Throws if there is neither.
mlir::Operation *keeperOf(mlir::Block *block);

/// Throws if the handle has expired.
mlir::Block *blockOf(upstream::PyBlock &handle);

/// Converts `object`, or throws a `UsageError` that says what was expected.
/// An `ir.Module` will do for an op, and an op with one result for a value.
template <typename T>
T fromPython(nb::handle object);

#define LATHE_DECLARE_CONVERSION(TYPE)                                         \
  template <>                                                                  \
  TYPE fromPython<TYPE>(nb::handle object)
LATHE_DECLARE_CONVERSION(mlir::MLIRContext *);
LATHE_DECLARE_CONVERSION(mlir::Operation *);
LATHE_DECLARE_CONVERSION(mlir::Region *);
LATHE_DECLARE_CONVERSION(mlir::Block *);
LATHE_DECLARE_CONVERSION(mlir::Value);
LATHE_DECLARE_CONVERSION(mlir::Type);
LATHE_DECLARE_CONVERSION(mlir::Attribute);
LATHE_DECLARE_CONVERSION(mlir::Location);
#undef LATHE_DECLARE_CONVERSION

[[noreturn]] void throwExpected(llvm::StringRef expected, nb::handle object);

/// Converts each element of an iterable.
template <typename T>
llvm::SmallVector<T> fromPythonList(nb::handle objects) {
  llvm::SmallVector<T> result;
  if (PyList_CheckExact(objects.ptr())) {
    for (nb::handle object : nb::borrow<nb::list>(objects))
      result.push_back(fromPython<T>(object));
    return result;
  }
  if (!nb::isinstance<nb::iterable>(objects))
    throwExpected("a sequence", objects);
  for (nb::handle object : objects)
    result.push_back(fromPython<T>(object));
  return result;
}

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_INTEROP_H
