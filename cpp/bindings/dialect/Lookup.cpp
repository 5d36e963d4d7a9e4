//===- Lookup.cpp - Making mlir.ir aware of defined dialects --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Lookup.h"

#include "bindings/dialect/Hooks.h"
#include "bindings/patches/Classes.h"
#include "engine/dialect/OpModel.h"

using namespace mlir;
using namespace lathe;

static nb::object classOfOp(OperationName name) {
  const OpDefinition *definition = lookupDefinition(name);
  return definition ? getClass(definition->origin) : nb::object();
}

static nb::object classOfTypeOrAttribute(TypeID id, Dialect *owner) {
  auto *dialect = dyn_cast<DefinedDialect>(owner);
  return dialect ? getClass(dialect->lookupParametric(id)->origin)
                 : nb::object();
}

static bool hasHooks(MLIRContext *context) {
  return llvm::any_of(context->getLoadedDialects(), [](Dialect *any) {
    auto *dialect = dyn_cast<DefinedDialect>(any);
    return dialect && dialect->hasHooks;
  });
}

void lathe::exposeClasses() {
  static const patches::DefinedClasses classes{
      classOfOp, classOfTypeOrAttribute, hasHooks};
  patches::definedClasses = &classes;
}

void lathe::keepSingleThreaded(DefinedDialect &dialect) {
  dialect.hasHooks = true;
  dialect.getContext()->disableMultithreading();
}
