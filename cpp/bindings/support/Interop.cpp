//===- Interop.cpp - MLIR's C++ objects as mlir.ir objects ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Interop.h"

#include "bindings/patches/Handles.h"
#include "engine/support/Ancestry.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

nb::object lathe::toPython(MLIRContext *context) {
  return contextRef(context).releaseObject();
}

nb::object lathe::toPython(Operation *op) {
  if (!op)
    return nb::none();
  PyOperationRef handle = handleOf(op);
  return viewOf(handle);
}

nb::object lathe::toPython(Region *region) {
  if (!region)
    return nb::none();
  return nb::cast(PyRegion(handleOf(region->getParentOp()), wrap(region)));
}

nb::object lathe::toPython(Block *block) {
  if (!block)
    return nb::none();
  return nb::cast(PyBlock(handleOf(block->getParentOp()), wrap(block)));
}

nb::object lathe::toPython(Value value) {
  if (!value)
    return nb::none();
  Operation *owner = ownerOf(value);
  if (!owner)
    owner = keeperOf(value.getParentBlock());
  return makeValue(value, handleOf(owner));
}

nb::object lathe::toPython(Type type) {
  return type ? makeType(type) : nb::none();
}

nb::object lathe::toPython(Attribute attribute) {
  if (!attribute)
    return nb::none();
  PyAttribute handle(contextRef(attribute.getContext()), wrap(attribute));
  return handle.maybeDownCast();
}

nb::object lathe::toPython(Location loc) {
  return makeHandle<PyLocation>(contextRef(loc.getContext()), wrap(loc));
}

void lathe::throwExpected(StringRef expected, nb::handle object) {
  throw UsageError("expected " + expected + ", got " +
                   (object.is_none() ? "None" : nb::inst_name(object).c_str()));
}

template <typename Handle>
static Handle &expectHandle(nb::handle object, StringRef expected) {
  if (Handle *handle = tryHandle<Handle>(object))
    return *handle;
  throwExpected(expected, object);
}

static Operation *opOf(PyOperation &handle) {
  try {
    return unwrap(handle.get());
  } catch (const std::runtime_error &) {
    throw UsageError("this op has been erased or replaced, so its handle has "
                     "been invalidated");
  }
}

/// Returns what a handle to a value, a block or a region points at.
template <typename Handle>
static auto liveTarget(Handle &handle) {
  handles::checkLive(handle.get().ptr);
  opOf(*handle.getParentOperation().get());
  return unwrap(handle.get());
}

Block *lathe::blockOf(PyBlock &handle) { return liveTarget(handle); }

template <>
MLIRContext *lathe::fromPython(nb::handle object) {
  return unwrap(expectHandle<PyMlirContext>(object, "an ir.Context").get());
}

template <>
Operation *lathe::fromPython(nb::handle object) {
  if (auto *handle = tryHandle<PyOperationBase>(object))
    return opOf(handle->getOperation());
  MlirModule module = expectHandle<PyModule>(object, "an operation").get();
  handles::checkLive(module);
  return unwrap(module);
}

template <>
Region *lathe::fromPython(nb::handle object) {
  return liveTarget(expectHandle<PyRegion>(object, "an ir.Region"));
}

template <>
Block *lathe::fromPython(nb::handle object) {
  return liveTarget(expectHandle<PyBlock>(object, "an ir.Block"));
}

template <>
Value lathe::fromPython(nb::handle object) {
  if (auto *handle = tryHandle<PyValue>(object))
    return liveTarget(*handle);
  Operation *op =
      opOf(expectHandle<PyOperationBase>(object, "an ir.Value").getOperation());
  if (op->getNumResults() != 1)
    throw UsageError("expected an ir.Value, got " + describe(op) + " with " +
                     Twine(op->getNumResults()) + " results");
  return op->getResult(0);
}

template <>
Type lathe::fromPython(nb::handle object) {
  return unwrap(expectHandle<PyType>(object, "an ir.Type").get());
}

template <>
Attribute lathe::fromPython(nb::handle object) {
  return unwrap(expectHandle<PyAttribute>(object, "an ir.Attribute").get());
}

template <>
Location lathe::fromPython(nb::handle object) {
  return unwrap(expectHandle<PyLocation>(object, "an ir.Location").get());
}
