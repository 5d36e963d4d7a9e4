//===- Parametric.cpp - Types and attributes with parameters --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/OpTraits.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;

namespace {
/// MLIR's walkers and replacers reach these parameters, which those of
/// `DynamicType` and `DynamicAttr` do not allow.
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

const ParametricDefinition *lathe::lookupDefinition(TypeOrAttr instance) {
  auto type = dyn_cast<Type>(instance);
  Dialect &dialect =
      type ? type.getDialect() : cast<Attribute>(instance).getDialect();
  return isa<DefinedDialect>(dialect) ? keyOf(instance).first : nullptr;
}

ArrayRef<Attribute> lathe::getParameters(TypeOrAttr instance) {
  return keyOf(instance).second;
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

template <typename Concept, typename Instance>
static OpAsmAliasResult getAlias(const Concept *, Instance instance,
                                 raw_ostream &os) {
  Datum alias = lookupDefinition(instance)->origin->ask(
      "get_alias", instance.getContext(), {instance});
  os << alias.template as<std::string>();
  return alias.isNone() ? OpAsmAliasResult::NoAlias
                        : OpAsmAliasResult::FinalAlias;
}

void DefinedDialect::add(ParametricDefinition definition) {
  ParametricDefinition &kept = parametrics.emplace_back(std::move(definition));
  kept.context = getContext();
  TypeID id = kept.typeID = typeIDs.allocate();

  mlir::detail::InterfaceMap models;
  if (kept.hasTrait("MemRefElementTypeInterface"))
    addBlankModel<MemRefElementTypeInterface>(models);
  if (kept.hasTrait("VectorElementTypeInterface"))
    addBlankModel<VectorElementTypeInterface>(models);
  if (kept.hasTrait("TypedAttr"))
    addBlankModel<TypedAttr>(models).getType = [](auto *, Attribute attr) {
      return cast<TypeAttr>(getParameters(attr).back()).getValue();
    };

  if (kept.isType) {
    addBlankModel<OpAsmTypeInterface>(models) = {[](auto...) {}, getAlias};
    mlir::detail::TypeUniquer::registerType<DefinedType>(getContext(), id);
    return addType(
        id, makeAbstract<AbstractType, Type>(*this, kept, std::move(models)));
  }
  addBlankModel<OpAsmAttrInterface>(models) = {getAlias};
  mlir::detail::AttributeUniquer::registerAttribute<DefinedAttr>(getContext(),
                                                                 id);
  addAttribute(id, makeAbstract<AbstractAttribute, Attribute>(
                       *this, kept, std::move(models)));
}

TypeOrAttr
ParametricDefinition::getUnchecked(ArrayRef<Attribute> values) const {
  if (isType)
    return Type(mlir::detail::TypeUniquer::getWithTypeID<DefinedType>(
        context, typeID, this, values));
  return Attribute(mlir::detail::AttributeUniquer::getWithTypeID<DefinedAttr>(
      context, typeID, this, values));
}

FailureOr<std::string> ParametricDefinition::check(ArrayRef<Attribute> values,
                                                   Location loc) const {
  for (auto [field, value] : llvm::zip_equal(attributes(), values))
    if (value ? !field.constraint(value) : field.arity != Arity::Optional)
      return llvm::formatv("'{0}' parameter '{1}' must be {2}, but got {3}",
                           name, field.name.getValue(), field.summary, value)
          .str();
  if (!origin->has("verify_invariants"))
    return std::string();
  Datum verdict = origin->ask("verify_invariants", loc, {getUnchecked(values)});
  if (verdict.isNone())
    return failure();
  return verdict.as<std::string>();
}
