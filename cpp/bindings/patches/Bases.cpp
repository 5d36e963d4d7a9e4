//===- Bases.cpp - Classes with several bases -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Bases.h"

using namespace lathe;

static initproc nanobindInit = nullptr;
/// These live as long as their module.
static std::vector<PyTypeObject *> mixinRoots;

/// Python has made the class by now, with all its bases. Nanobind only needs to
/// know the one that its instances take their layout from.
static int initClass(PyObject *self, PyObject *args, PyObject *keywords) {
  auto *type = reinterpret_cast<PyTypeObject *>(self);
  if (PyTuple_GET_SIZE(args) != 3 || llvm::none_of(mixinRoots, [&](auto *root) {
        return PyType_IsSubtype(type, root);
      }))
    return nanobindInit(self, args, keywords);
  nb::object narrowed =
      nb::steal(Py_BuildValue("O(O)O", PyTuple_GET_ITEM(args, 0), type->tp_base,
                              PyTuple_GET_ITEM(args, 2)));
  return narrowed ? nanobindInit(self, narrowed.ptr(), keywords) : -1;
}

void lathe::allowMixins(nb::handle cls) {
  if (!nanobindInit)
    nanobindInit = std::exchange(Py_TYPE(cls.ptr())->tp_init, initClass);
  mixinRoots.push_back(reinterpret_cast<PyTypeObject *>(cls.ptr()));
}
