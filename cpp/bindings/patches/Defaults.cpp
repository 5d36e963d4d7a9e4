//===- Defaults.cpp - What `with` has made current in mlir.ir -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Defaults.h"

#include "bindings/base/Errors.h"
#include "bindings/patches/Factory.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

static PyInsertionPoint *insertionPointOf(PyThreadContextEntry &entry) {
  return entry.insertionPoint
             ? nb::inst_ptr<PyInsertionPoint>(entry.insertionPoint)
             : nullptr;
}

Location lathe::defaultLocation() {
  nb::handle loc = PyThreadContextEntry::getStack().back().location;
  if (!loc)
    throw UsageError("there is no current location; give one as `loc`");
  return unwrap(nb::inst_ptr<PyLocation>(loc)->get());
}

PyInsertionPoint *lathe::defaultInsertionPoint() {
  return insertionPointOf(PyThreadContextEntry::getStack().back());
}

void lathe::setDefaultInsertionPoint(const PyOperationRef &before,
                                     Block *block) {
  PyBlock home(sharedHandleOf(block->getParentOp()), wrap(block));
  nb::object point = allocateHandle<PyInsertionPoint>();
  new (nb::inst_ptr<PyInsertionPoint>(point))
      PyInsertionPoint(std::move(home), before);
  nb::inst_mark_ready(point);
  PyThreadContextEntry::getStack().back().insertionPoint = std::move(point);
}

void lathe::stepOver(Operation *op) {
  for (PyThreadContextEntry &entry : PyThreadContextEntry::getStack()) {
    PyInsertionPoint *point = insertionPointOf(entry);
    if (!point || !point->refOperation ||
        unwrap((*point->refOperation)->operation) != op)
      continue;
    point->refOperation.reset();
    if (Operation *next = op->getBlock() ? op->getNextNode() : nullptr)
      point->refOperation.emplace(handleOf(next));
  }
}
