//===- DefinedDialect.cpp - A dialect that is defined at run time ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/DefinedDialect.h"

#include "engine/dialect/Format.h"
#include "engine/dialect/Inliner.h"
#include "engine/dialect/OpModel.h"
#include "engine/dialect/OpTraits.h"
#include "engine/dialect/Parametric.h"
#include "engine/support/Text.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;
using llvm::formatv;

MLIR_DEFINE_EXPLICIT_TYPE_ID(lathe::DefinedDialect)

namespace {
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attr, raw_ostream &os) const override {
    return ask(attr, os);
  }
  AliasResult getAlias(Type type, raw_ostream &os) const override {
    return ask(type, os);
  }

  /// Every dialect is asked about every instance.
  AliasResult ask(TypeOrAttr instance, raw_ostream &os) const {
    const ParametricDefinition *definition = lookupDefinition(instance);
    if (!definition || !definition->origin->has("get_alias") ||
        DefinedDialect::lookup(getContext(), definition->name) != getDialect())
      return AliasResult::NoAlias;
    Datum alias =
        definition->origin
            ->ask("get_alias", Location(UnknownLoc::get(getContext())),
                  toDatum(instance))
            .value_or(Datum());
    os << alias.as<std::string>();
    return alias.isNone() ? AliasResult::NoAlias : AliasResult::FinalAlias;
  }
};
} // namespace

DefinedDialect::DefinedDialect(MLIRContext *context, StringRef name)
    : Dialect(name, context, TypeID::get<DefinedDialect>()) {
  addInterfaces<Aliases, DefinedInliner>();
}

llvm::Expected<DefinedDialect *> DefinedDialect::create(MLIRContext *context,
                                                        StringRef name) {
  if (context->getLoadedDialect(name) ||
      context->getDialectRegistry().getDialectAllocator(name))
    return misuse("this context already has a dialect named '" + name +
                  "': choose another name");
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

llvm::Error DefinedDialect::add(OpDefinition definition) {
  if (llvm::Error error = reserveStaticMethods(definition))
    return error;
  const OpDefinition &registered = registerOp(*this, std::move(definition));
  if (registered.constantValue)
    constantOps.push_back(&registered);
  // A folder may need `arith.constant` and the inliner `cf.br`, and a pass is
  // too late to load them.
  if (registered.origin->has("fold"))
    getContext()->getOrLoadDialect("arith");
  if (registered.hasTrait("ReturnLike"))
    getContext()->getOrLoadDialect("cf");
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Types and attributes
//===----------------------------------------------------------------------===//

void DefinedDialect::add(ParametricDefinition definition) {
  ParametricDefinition &kept = parametrics.emplace_back(std::move(definition));
  kept.context = getContext();
  kept.typeID = typeIDs.allocate();
  if (kept.isType)
    addType(kept.typeID, prepareType(*this, kept));
  else
    addAttribute(kept.typeID, prepareAttribute(*this, kept));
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

TypeOrAttr DefinedDialect::parseParametric(DialectAsmParser &parser,
                                           bool isType, Type type) const {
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

void DefinedDialect::printParametric(TypeOrAttr instance,
                                     AsmPrinter &printer) const {
  const ParametricDefinition &definition = *lookupDefinition(instance);
  printer << StringRef(definition.name).split('.').second;
  printParameters(definition, instance, printer);
}

Type DefinedDialect::parseType(DialectAsmParser &parser) const {
  return dyn_cast_if_present<Type>(
      parseParametric(parser, /*isType=*/true, {}));
}

Attribute DefinedDialect::parseAttribute(DialectAsmParser &parser,
                                         Type type) const {
  return dyn_cast_if_present<Attribute>(
      parseParametric(parser, /*isType=*/false, type));
}

void DefinedDialect::printType(Type type, DialectAsmPrinter &printer) const {
  printParametric(type, printer);
}

void DefinedDialect::printAttribute(Attribute attr,
                                    DialectAsmPrinter &printer) const {
  printParametric(attr, printer);
}

//===----------------------------------------------------------------------===//
// Folding
//===----------------------------------------------------------------------===//

static bool canHold(const OpDefinition &constant, Attribute value, Type type) {
  for (const Field &field : constant.fields(FieldKind::Attribute))
    if (field.name == constant.constantValue && !field.constraint(value))
      return false;
  return constant.fields(FieldKind::Result).front().constraint(type) &&
         (constant.sameTypes.empty() || getInnerType(value) == type);
}

std::optional<std::pair<StringRef, StringRef>>
DefinedDialect::findConstantOp(Attribute value, Type type) const {
  for (const OpDefinition *constant : constantOps)
    if (canHold(*constant, value, type))
      return {{constant->name, constant->constantValue.getValue()}};

  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  if (getContext()->getLoadedDialect("arith") &&
      isa<IntegerAttr, FloatAttr, ElementsAttr>(value) &&
      getInnerType(value) == type && (!integer || integer.isSignless()))
    return {{"arith.constant", "value"}};
  return std::nullopt;
}

/// Fails unless `value` is the result of a constant of that type.
static llvm::Error checkMaterialized(Value value, Type type) {
  Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<OpTrait::ConstantLike>() || op->getNumOperands() ||
      op->getNumResults() != 1)
    return misuse("materialize_constant() must return a ConstantLike op, not " +
                  (op ? describe(op) : "a block argument"));
  if (value.getType() != type)
    return misuse(
        formatv("materialize_constant() was asked for type '{0}', but "
                "returned a constant of type '{1}'",
                type, value.getType()));
  return llvm::Error::success();
}

Operation *DefinedDialect::materializeConstant(OpBuilder &builder,
                                               Attribute value, Type type,
                                               Location loc) {
  if (origin->has("materialize_constant")) {
    Operation *constant = nullptr;
    auto accept = [&](const Datum &answer) -> llvm::Error {
      auto result = answer.as<Value>();
      if (!result)
        return llvm::Error::success();
      if (llvm::Error error = checkMaterialized(result, type))
        return error;
      // Python owns the original.
      constant = result.getDefiningOp()->clone();
      return llvm::Error::success();
    };
    (void)origin->call("materialize_constant", loc, {{value}, {type}}, accept);
    return constant ? builder.insert(constant) : nullptr;
  }
  auto found = findConstantOp(value, type);
  if (!found)
    return nullptr;
  return builder.create(loc, builder.getStringAttr(found->first), {}, type,
                        builder.getNamedAttr(found->second, value));
}

static bool isAvailableAt(Value value, Operation *op) {
  // The usual answers need no dominator tree.
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (operand == value ||
        (source && llvm::is_contained(source->getOperands(), value)))
      return value.getDefiningOp() != op;
  }
  Region *home = value.getParentRegion();
  return home && value.getDefiningOp() != op &&
         home->isAncestor(op->getParentRegion()) &&
         DominanceInfo().properlyDominates(value, op);
}

llvm::Error DefinedDialect::checkFolded(Operation *op,
                                        ArrayRef<OpFoldResult> folded) {
  auto wrong = [&](const Twine &what) {
    return misuse("fold() of " + describe(op) + " returned " + what);
  };
  if (folded.size() != op->getNumResults())
    return wrong(formatv("{0} replacements for {1} results", folded.size(),
                         op->getNumResults()));

  for (auto [replacement, type] : llvm::zip(folded, op->getResultTypes())) {
    if (replacement.getContext() != op->getContext())
      return wrong("something from another context");
    if (auto value = dyn_cast<Value>(replacement)) {
      if (value.getType() != type)
        return wrong(formatv("a value of type '{0}' for a result of type '{1}'",
                             value.getType(), type));
      if (!isAvailableAt(value, op))
        return wrong("a value that is not defined above the op. A folder "
                     "cannot build ops: return an attribute, or use a pattern");
      continue;
    }
    auto attr = cast<Attribute>(replacement);
    if (!origin->has("materialize_constant") && !findConstantOp(attr, type))
      return wrong(formatv(
          "'{0}' for a result of type '{1}', and no constant op can hold that. "
          "Return an attribute of that type, or give the dialect a "
          "ConstantLike op or materialize_constant()",
          attr, type));
  }
  return llvm::Error::success();
}
