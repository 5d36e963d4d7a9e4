//===- Classes.cpp - The classes of Python dialects -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Factory.h"

#include "bindings/patches/Patches.h"

#include "mlir/Bindings/Python/Globals.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace lathe;
using patches::definedClasses;
using upstream::PyGlobals;

// Upstream finds an op's class by its name alone, in one table for all
// contexts. It reads that name from the op just before, which tells us the
// context. The GIL is held throughout.
static const void *lastName = nullptr;

static MlirIdentifier getOperationName(MlirOperation op) {
  OperationName name = unwrap(op)->getName();
  lastName = name.getAsOpaquePointer();
  return wrap(name.getIdentifier());
}

std::optional<nb::object> lathe::definedClassOf(OperationName name) {
  nb::object cls = definedClasses ? definedClasses->ofOp(name) : nb::none();
  return cls.is_none() ? std::nullopt : std::optional(cls);
}

static std::optional<nb::object> lookupOperationClass(PyGlobals *globals,
                                                      StringRef name) {
  if (const void *last = std::exchange(lastName, nullptr))
    if (auto cls = definedClassOf(OperationName::getFromOpaquePointer(last)))
      return cls;
  return globals->lookupOperationClass(name);
}

static std::optional<nb::callable>
lookupTypeCaster(PyGlobals *globals, MlirTypeID id, MlirDialect owner) {
  if (definedClasses)
    if (nb::object cls =
            definedClasses->ofTypeOrAttribute(unwrap(id), unwrap(owner));
        !cls.is_none())
      return nb::borrow<nb::callable>(cls);
  return globals->lookupTypeCaster(id, owner);
}

static bool mayUseThreads(MlirContext context) {
  return !definedClasses || !definedClasses->needsOneThread(unwrap(context));
}

static void enableMultithreading(MlirContext context, bool enable) {
  mlirContextEnableMultithreading(context, enable && mayUseThreads(context));
}

static void setThreadPool(MlirContext context, MlirLlvmThreadPool pool) {
  if (mayUseThreads(context))
    mlirContextSetThreadPool(context, pool);
}

void patches::exposeDefinedClasses() {
#define GLOBALS "_ZN4mlir6python4mlir9PyGlobals"
  redirect(Importer::Bindings, "mlirOperationGetName", getOperationName);
  redirect(Importer::Bindings,
           GLOBALS "20lookupOperationClassEN4llvm9StringRefE",
           lookupOperationClass);
  redirect(Importer::Bindings,
           GLOBALS "16lookupTypeCasterE10MlirTypeID11MlirDialect",
           lookupTypeCaster);
  redirect(Importer::Bindings, "mlirContextEnableMultithreading",
           enableMultithreading);
  redirect(Importer::Bindings, "mlirContextSetThreadPool", setThreadPool);
}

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
