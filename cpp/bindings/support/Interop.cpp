//===- Interop.cpp - MLIR's C++ objects as mlir.ir objects ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Interop.h"

#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

static PyMlirContextRef contextRef(MLIRContext *context) {
  return PyMlirContext::forContext(wrap(context));
}

PyOperationRef lathe::handleOf(Operation *op) {
  return PyOperation::forOperation(contextRef(op->getContext()), wrap(op));
}

nb::object lathe::toPython(MLIRContext *context) {
  return contextRef(context).releaseObject();
}

nb::object lathe::toPython(Operation *op) {
  return op ? handleOf(op)->createOpView() : nb::none();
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
  Operation *owner = value.getDefiningOp();
  if (!owner)
    owner = value.getParentBlock()->getParentOp();
  if (!owner)
    throw UsageError("this value belongs to a block that is in no op");
  return PyValue(handleOf(owner), wrap(value)).maybeDownCast();
}

nb::object lathe::toPython(Type type) {
  if (!type)
    return nb::none();
  return PyType(contextRef(type.getContext()), wrap(type)).maybeDownCast();
}

nb::object lathe::toPython(Attribute attribute) {
  if (!attribute)
    return nb::none();
  return PyAttribute(contextRef(attribute.getContext()), wrap(attribute))
      .maybeDownCast();
}

nb::object lathe::toPython(Location loc) {
  return nb::cast(PyLocation(contextRef(loc.getContext()), wrap(loc)));
}

void lathe::throwExpected(StringRef expected, nb::handle object) {
  throw UsageError("expected " + expected + ", got " +
                   (object.is_none() ? "None" : nb::inst_name(object).c_str()));
}

template <typename Handle>
static Handle *tryHandle(nb::handle object) {
  Handle *handle = nullptr;
  return nb::try_cast(object, handle, /*convert=*/false) ? handle : nullptr;
}

template <typename Handle>
static Handle &expectHandle(nb::handle object, StringRef expected) {
  if (Handle *handle = tryHandle<Handle>(object))
    return *handle;
  throwExpected(expected, object);
}

template <>
MLIRContext *lathe::fromPython(nb::handle object) {
  return unwrap(expectHandle<PyMlirContext>(object, "an ir.Context").get());
}

template <>
Operation *lathe::fromPython(nb::handle object) {
  if (auto *handle = tryHandle<PyOperationBase>(object))
    return unwrap(handle->getOperation().get());
  return unwrap(expectHandle<PyModule>(object, "an operation").get());
}

template <>
Region *lathe::fromPython(nb::handle object) {
  auto &handle = expectHandle<PyRegion>(object, "an ir.Region");
  handle.checkValid();
  return unwrap(handle.get());
}

template <>
Block *lathe::fromPython(nb::handle object) {
  auto &handle = expectHandle<PyBlock>(object, "an ir.Block");
  handle.checkValid();
  return unwrap(handle.get());
}

template <>
Value lathe::fromPython(nb::handle object) {
  if (auto *handle = tryHandle<PyValue>(object)) {
    handle->checkValid();
    return unwrap(handle->get());
  }
  Operation *op = unwrap(expectHandle<PyOperationBase>(object, "an ir.Value")
                             .getOperation()
                             .get());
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
