//===- Lookup.cpp - Making mlir.ir aware of defined dialects --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Lookup.h"

#include "bindings/dialect/Hooks.h"
#include "bindings/support/Interpose.h"
#include "engine/dialect/OpModel.h"
#include "mlir/Bindings/Python/Globals.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace lathe;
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
  if (const OpDefinition *definition = lookupDefinition(name))
    if (nb::object cls = getClass(definition->origin))
      return cls;
  return std::nullopt;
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
  if (auto *dialect = dyn_cast<DefinedDialect>(unwrap(owner)))
    if (nb::object cls =
            getClass(dialect->lookupParametric(unwrap(id))->origin))
      return nb::borrow<nb::callable>(cls);
  return globals->lookupTypeCaster(id, owner);
}

template <typename Function>
static void replace(StringRef symbol, Function *replacement) {
  interpose(upstreamSupportLibrary(), symbol,
            reinterpret_cast<void *>(replacement));
}

void lathe::exposeClasses() {
  [[maybe_unused]] static bool once = [] {
    std::string method = "_ZN4mlir6python4mlir9PyGlobals";
    replace("mlirOperationGetName", getOperationName);
    replace(method + "20lookupOperationClassEN4llvm9StringRefE",
            lookupOperationClass);
    replace(method + "16lookupTypeCasterE10MlirTypeID11MlirDialect",
            lookupTypeCaster);
    return true;
  }();
}

static bool hasHooks(MlirContext context) {
  return llvm::any_of(unwrap(context)->getLoadedDialects(), [](Dialect *any) {
    auto *dialect = dyn_cast<DefinedDialect>(any);
    return dialect && dialect->hasHooks;
  });
}

static void enableMultithreading(MlirContext context, bool enable) {
  mlirContextEnableMultithreading(context, enable && !hasHooks(context));
}

static void setThreadPool(MlirContext context, MlirLlvmThreadPool pool) {
  if (!hasHooks(context))
    mlirContextSetThreadPool(context, pool);
}

void lathe::keepSingleThreaded(DefinedDialect &dialect) {
  [[maybe_unused]] static bool once = [] {
    replace("mlirContextEnableMultithreading", enableMultithreading);
    replace("mlirContextSetThreadPool", setThreadPool);
    return true;
  }();
  dialect.hasHooks = true;
  dialect.getContext()->disableMultithreading();
}
