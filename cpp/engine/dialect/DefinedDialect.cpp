//===- DefinedDialect.cpp - A dialect that is defined at run time ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/DefinedDialect.h"

#include "engine/dialect/Format.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

MLIR_DEFINE_EXPLICIT_TYPE_ID(lathe::DefinedDialect)

DefinedDialect::DefinedDialect(MLIRContext *context, StringRef name)
    : Dialect(name, context, TypeID::get<DefinedDialect>()) {
  addInterface(makeInliner(this));
}

DefinedDialect *DefinedDialect::create(MLIRContext *context, StringRef name) {
  // The context keeps the name by reference.
  name = StringAttr::get(context, name).getValue();
  return static_cast<DefinedDialect *>(
      context->getOrLoadDialect(name, TypeID::get<DefinedDialect>(), [&] {
        return std::unique_ptr<Dialect>(new DefinedDialect(context, name));
      }));
}

DefinedDialect *DefinedDialect::lookup(MLIRContext *context,
                                       StringRef qualifiedName) {
  return dyn_cast_if_present<DefinedDialect>(
      context->getLoadedDialect(qualifiedName.split('.').first));
}

bool DefinedDialect::classof(const Dialect *dialect) {
  return dialect->getTypeID() == TypeID::get<DefinedDialect>();
}

const ParametricDefinition *DefinedDialect::lookupParametric(TypeID id) const {
  for (const ParametricDefinition &definition : parametrics)
    if (definition.typeID == id)
      return &definition;
  return nullptr;
}

const ParametricDefinition *
DefinedDialect::lookupParametric(StringRef qualifiedName, bool isType) const {
  for (const ParametricDefinition &definition : parametrics)
    if (definition.isType == isType && definition.name == qualifiedName)
      return &definition;
  return nullptr;
}

TypeOrAttr DefinedDialect::parse(DialectAsmParser &parser, bool isType,
                                 Type type) const {
  StringRef whole = parser.getFullSymbolSpec(), mnemonic;
  SMLoc loc = parser.getCurrentLocation();
  auto find = [&](StringRef name) {
    return lookupParametric((getNamespace() + "." + name).str(), isType);
  };
  const ParametricDefinition *known = find(whole.ltrim().take_while(
      [](char c) { return llvm::isAlnum(c) || strchr("_$.", c); }));
  // The definition without a name stands for all that the dialect lacks.
  const ParametricDefinition *definition = known ? known : find("");
  if ((!definition || definition->name.back() != '.') &&
      parser.parseKeyword(&mnemonic))
    return {};
  if (definition)
    return parseParameters(*definition, parser, whole.end(), type);
  parser.emitError(loc, "dialect '")
      << getNamespace() << "' has no " << (isType ? "type" : "attribute")
      << " '" << mnemonic << "'";
  return {};
}

void DefinedDialect::print(TypeOrAttr instance, AsmPrinter &printer) const {
  const ParametricDefinition &definition = *lookupDefinition(instance);
  printer << StringRef(definition.name).split('.').second;
  printParameters(instance, printer);
}

static bool canHold(const OpDefinition &constant, Attribute value, Type type) {
  const Field &result = constant.fields(FieldKind::Result).front();
  return constant[*constant.constantValue].constraint(value) &&
         result.constraint(type) &&
         (result.peers.empty() || getInnerType(value) == type);
}

Operation *DefinedDialect::materializeConstant(OpBuilder &builder,
                                               Attribute value, Type type,
                                               Location loc) {
  if (origin->has("materialize_constant"))
    return origin->make("materialize_constant", builder, loc, {value, type});
  auto create = [&](StringRef name, StringRef attrName) {
    return builder.create(loc, builder.getStringAttr(name), {}, type,
                          builder.getNamedAttr(attrName, value));
  };
  for (const OpDefinition *constant : constantOps)
    if (canHold(*constant, value, type))
      return create(constant->name, (*constant)[*constant->constantValue].name);

  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (getContext()->getLoadedDialect("arith") &&
      isa<IntegerAttr, FloatAttr, ElementsAttr>(value) &&
      getInnerType(value) == type && (!integer || integer.isSignless()))
    return create("arith.constant", "value");
  return nullptr;
}
