//===- Parametric.cpp - Types and attributes with parameters --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Parametric.h"

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/DefinedOp.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;

namespace {
template <typename Base>
struct Storage : Base {
  using KeyTy = std::pair<const ParametricDefinition *, ArrayRef<Attribute>>;

  explicit Storage(KeyTy key) : key(key) {}
  bool operator==(const KeyTy &other) const { return key == other; }
  static llvm::hash_code hashKey(const KeyTy &key) {
    return llvm::hash_combine_range(key.second);
  }
  static Storage *construct(StorageUniquer::StorageAllocator &allocator,
                            KeyTy key) {
    return new (allocator.allocate<Storage>())
        Storage({key.first, allocator.copyInto(key.second)});
  }

  KeyTy key;
};

struct DefinedType : Type {
  using ImplType = Storage<TypeStorage>;
  using Type::Type;
};

struct DefinedAttr : Attribute {
  using ImplType = Storage<AttributeStorage>;
  using Attribute::Attribute;
};
} // namespace

static const DefinedType::ImplType::KeyTy &keyOf(TypeOrAttr instance) {
  if (auto type = dyn_cast<Type>(instance))
    return static_cast<DefinedType::ImplType *>(type.getImpl())->key;
  return static_cast<DefinedAttr::ImplType *>(
             cast<Attribute>(instance).getImpl())
      ->key;
}

static Dialect &dialectOf(TypeOrAttr instance) {
  auto type = dyn_cast<Type>(instance);
  return type ? type.getDialect() : cast<Attribute>(instance).getDialect();
}

const ParametricDefinition *lathe::lookupDefinition(TypeOrAttr instance) {
  return isa<DefinedDialect>(dialectOf(instance)) ? keyOf(instance).first
                                                  : nullptr;
}

ArrayRef<Attribute> lathe::getParameters(TypeOrAttr instance) {
  return keyOf(instance).second;
}

MLIRContext *lathe::getContext(TypeOrAttr instance) {
  return dialectOf(instance).getContext();
}

Datum lathe::toDatum(TypeOrAttr instance) {
  if (auto type = dyn_cast<Type>(instance))
    return {type};
  return {cast<Attribute>(instance)};
}

template <typename Instance>
static void walkParameters(Instance instance,
                           function_ref<void(Attribute)> walkAttribute,
                           function_ref<void(Type)>) {
  for (Attribute value : getParameters(instance))
    if (value)
      walkAttribute(value);
}

template <typename Instance>
static Instance replaceParameters(Instance instance,
                                  ArrayRef<Attribute> replacements,
                                  ArrayRef<Type>) {
  SmallVector<Attribute> values(getParameters(instance));
  for (Attribute &value : values)
    if (value)
      value = replacements.consume_front();
  return cast<Instance>(keyOf(instance).first->getUnchecked(values));
}

template <typename Abstract, typename Instance>
static Abstract makeAbstract(Dialect &dialect,
                             const ParametricDefinition &definition,
                             mlir::detail::InterfaceMap interfaces) {
  return Abstract::get(
      dialect, std::move(interfaces), [](TypeID) { return false; },
      walkParameters<Instance>, replaceParameters<Instance>, definition.typeID,
      StringAttr::get(dialect.getContext(), definition.name).getValue());
}

AbstractType lathe::prepareType(Dialect &dialect,
                                const ParametricDefinition &definition) {
  mlir::detail::TypeUniquer::registerType<DefinedType>(dialect.getContext(),
                                                       definition.typeID);
  mlir::detail::InterfaceMap interfaces;
  if (definition.hasTrait("MemRefElementTypeInterface"))
    addBlankModel<MemRefElementTypeInterface>(interfaces);
  if (definition.hasTrait("VectorElementTypeInterface"))
    addBlankModel<VectorElementTypeInterface>(interfaces);
  return makeAbstract<AbstractType, Type>(dialect, definition,
                                          std::move(interfaces));
}

AbstractAttribute
lathe::prepareAttribute(Dialect &dialect,
                        const ParametricDefinition &definition) {
  mlir::detail::AttributeUniquer::registerAttribute<DefinedAttr>(
      dialect.getContext(), definition.typeID);
  mlir::detail::InterfaceMap interfaces;
  if (definition.hasTrait("TypedAttr"))
    addBlankModel<TypedAttr>(interfaces).getType = [](auto *, Attribute attr) {
      return cast<TypeAttr>(getParameters(attr).back()).getValue();
    };
  return makeAbstract<AbstractAttribute, Attribute>(dialect, definition,
                                                    std::move(interfaces));
}

TypeOrAttr
ParametricDefinition::getUnchecked(ArrayRef<Attribute> values) const {
  if (isType)
    return Type(mlir::detail::TypeUniquer::getWithTypeID<DefinedType>(
        context, typeID, this, values));
  return Attribute(mlir::detail::AttributeUniquer::getWithTypeID<DefinedAttr>(
      context, typeID, this, values));
}

Verdict ParametricDefinition::check(ArrayRef<Attribute> values,
                                    Location loc) const {
  if (values.size() != parameters.size())
    return llvm::formatv("'{0}' takes {1} parameters, but got {2}", name,
                         parameters.size(), values.size())
        .str();
  for (auto [field, value] : llvm::zip(parameters, values))
    if (value ? !field.constraint(value) : field.arity != Arity::Optional)
      return llvm::formatv("'{0}' parameter '{1}' must be {2}, but got {3}",
                           name, field.name.getValue(), field.summary, value)
          .str();
  if (!origin->has("verify_invariants"))
    return std::string();
  FailureOr<Datum> verdict =
      origin->ask("verify_invariants", loc, toDatum(getUnchecked(values)));
  if (failed(verdict))
    return failure();
  if (verdict->isNone())
    return std::string();
  return "'" + name + "' " + verdict->as<std::string>();
}
