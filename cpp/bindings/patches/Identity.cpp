//===- Identity.cpp - Hash and equality that never change -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Upstream compares and hashes what a handle points at, which changes when it
// expires or follows its IR through a rollback.

#include "bindings/patches/Factory.h"
#include "bindings/patches/Patches.h"
#include "bindings/patches/Registry.h"

using namespace lathe;
using namespace lathe::upstream;

namespace {
template <typename Class>
struct Comparing {
  /// A view stands for its `ir.Operation`.
  static std::optional<handles::Identity> identify(PyObject *object) {
    Class *handle = tryHandle<Class>(object);
    if (!handle)
      return std::nullopt;
    if constexpr (std::is_same_v<Class, PyOperationBase>)
      object = handle->getOperation().handle.ptr();
    return handles::registry.identify(object);
  }

  static PyObject *hash(PyObject *self, PyObject *) {
    auto identity = identify(self).value_or(handles::Identity{});
    return PyLong_FromSize_t(
        llvm::hash_value(reinterpret_cast<const void *>(identity.address)));
  }

  static PyObject *equal(PyObject *self, PyObject *other) {
    auto left = identify(self), right = identify(other);
    return PyBool_FromLong(left && right && left->address == right->address &&
                           left->serial == right->serial);
  }

  static void install() {
    static PyMethodDef methods[] = {{"__hash__", hash, METH_NOARGS, nullptr},
                                    {"__eq__", equal, METH_O, nullptr}};
    for (PyMethodDef &method : methods)
      patches::defineMethod(nb::type<Class>(), method);
  }
};
} // namespace

void patches::keepIdentities() {
  Comparing<PyOperationBase>::install();
  Comparing<PyValue>::install();
  Comparing<PyBlock>::install();
  Comparing<PyRegion>::install();
}
