//===- Interop.h - MLIR's C++ objects as mlir.ir objects ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_INTEROP_H
#define LATHE_BINDINGS_SUPPORT_INTEROP_H

#include "bindings/patches/Factory.h"
#include "engine/run/Events.h"

namespace lathe {

class PatternLibrary;

/// Each returns a handle of the most derived class, or None for null. An op
/// gives an `OpView`. The handle keeps the owner of its IR alive.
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

/// Names and attributes may hold any bytes.
nb::str text(llvm::StringRef string);
/// What `mlir_lathe.events.records.PatternId` is read from.
nb::tuple identity(const PatternLibrary &library, unsigned pattern);

/// Returns an iterable that makes each event as it is reached, and that is
/// false if there are none. `owner` keeps `library` alive.
nb::object toPython(Log log, mlir::MLIRContext *context,
                    const PatternLibrary *library = nullptr,
                    nb::handle owner = nb::none());

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_INTEROP_H
