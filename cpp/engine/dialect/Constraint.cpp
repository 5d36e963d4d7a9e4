//===- Constraint.cpp - Predicates on types and attributes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Definition.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace lathe;

static TypeID typeIDOf(TypeOrAttr subject) {
  if (auto type = dyn_cast<Type>(subject))
    return type.getTypeID();
  return cast<Attribute>(subject).getTypeID();
}

Type lathe::getInnerType(TypeOrAttr subject) {
  if (auto type = dyn_cast<Type>(subject)) {
    if (auto shaped = dyn_cast<ShapedType>(type))
      return shaped.getElementType();
    auto complex = dyn_cast<ComplexType>(type);
    return complex ? complex.getElementType() : Type();
  }
  auto attr = cast<Attribute>(subject);
  if (auto typed = dyn_cast<TypedAttr>(attr))
    return typed.getType();
  auto typeAttr = dyn_cast<TypeAttr>(attr);
  return typeAttr ? typeAttr.getValue() : Type();
}

std::optional<SmallVector<int64_t>> lathe::getIntegers(Attribute attr) {
  if (auto dense = dyn_cast<DenseI64ArrayAttr>(attr))
    return SmallVector<int64_t>(dense.asArrayRef());
  auto array = dyn_cast<ArrayAttr>(attr);
  if (!array || !llvm::all_of(array, [](Attribute item) {
        return isa<IntegerAttr>(item) &&
               getInnerType(item).isSignlessInteger(64);
      }))
    return std::nullopt;
  return llvm::map_to_vector(array.getAsRange<IntegerAttr>(),
                             std::mem_fn(&IntegerAttr::getInt));
}

template <typename Class>
static bool is(TypeOrAttr subject) {
  using Base =
      std::conditional_t<std::is_base_of_v<Type, Class>, Type, Attribute>;
  return isa_and_present<Class>(dyn_cast<Base>(subject));
}

/// For the classes of `mlir.ir` that no one TypeID stands for.
static Constraint isOfClass(StringRef className) {
  return llvm::StringSwitch<bool (*)(TypeOrAttr)>(className)
      .Case("Type", is<Type>)
      .Case("FloatType", is<FloatType>)
      .Case("ShapedType", is<ShapedType>)
      .Case("Attribute", is<Attribute>)
      .Case("BoolAttr", is<BoolAttr>)
      .Case("DenseBoolArrayAttr", is<DenseBoolArrayAttr>)
      .Case("DenseI8ArrayAttr", is<DenseI8ArrayAttr>)
      .Case("DenseI16ArrayAttr", is<DenseI16ArrayAttr>)
      .Case("DenseI32ArrayAttr", is<DenseI32ArrayAttr>)
      .Case("DenseI64ArrayAttr", is<DenseI64ArrayAttr>)
      .Case("DenseF32ArrayAttr", is<DenseF32ArrayAttr>)
      .Case("DenseF64ArrayAttr", is<DenseF64ArrayAttr>)
      .Case("DenseElementsAttr", is<DenseElementsAttr>)
      .Case("DenseFPElementsAttr", is<DenseFPElementsAttr>)
      .Case("DenseIntElementsAttr", is<DenseIntElementsAttr>)
      .Case("DenseResourceElementsAttr", is<DenseResourceElementsAttr>)
      .Case("ElementsAttr", is<ElementsAttr>)
      .Case("SymbolRefAttr", is<SymbolRefAttr>)
      .Case("FlatSymbolRefAttr", is<FlatSymbolRefAttr>)
      .Default(nullptr);
}

/// Returns nothing if `subject` has no such number.
static std::optional<int64_t> measureOf(StringRef name, TypeOrAttr subject) {
  auto type = dyn_cast<Type>(subject);
  auto attr = dyn_cast<Attribute>(subject);
  if (auto integer = dyn_cast_if_present<IntegerType>(type))
    if (name == "width" || name == "signedness")
      return name == "width" ? integer.getWidth() : integer.getSignedness();
  if (auto shaped = dyn_cast_if_present<ShapedType>(type))
    if (shaped.hasRank() && (name == "rank" || name == "dynamic sizes"))
      return name == "rank" ? shaped.getRank() : shaped.getNumDynamicDims();
  if (auto number = dyn_cast_if_present<IntegerAttr>(attr);
      number && name == "value")
    return number.getValue()
        .truncSSat(std::min(64u, number.getValue().getBitWidth()))
        .getSExtValue();
  if (auto array = dyn_cast_if_present<ArrayAttr>(attr);
      array && name == "length")
    return array.size();
  if (auto array = dyn_cast_if_present<DenseArrayAttr>(attr);
      array && name == "length")
    return array.size();
  return std::nullopt;
}

/// An integer of `type` that is a union of some `cases`.
static Constraint isFlags(Type type, SmallVector<int64_t, 2> cases) {
  return [=](TypeOrAttr subject) {
    auto attr = dyn_cast_if_present<IntegerAttr>(dyn_cast<Attribute>(subject));
    if (!attr || attr.getType() != type)
      return false;
    int64_t value = attr.getValue().getZExtValue(), covered = 0;
    for (int64_t bits : cases)
      covered |= (bits & value) == bits ? bits : 0;
    return covered == value;
  };
}

/// Makes a constraint of `kind` from the constraints `parts`.
static Constraint combine(StringRef kind, SmallVector<Constraint, 0> parts) {
  if (kind == "not")
    return std::not_fn(parts[0]);
  if (kind == "inner_type")
    return [inner = parts[0]](TypeOrAttr subject) {
      Type type = getInnerType(subject);
      return type && inner(type);
    };
  if (kind == "array_of")
    return [element = parts[0]](TypeOrAttr subject) {
      auto array = dyn_cast_if_present<ArrayAttr>(dyn_cast<Attribute>(subject));
      return array && llvm::all_of(array, std::cref(element));
    };
  return [parts, needsAll = kind == "all_of"](TypeOrAttr subject) {
    auto holds = [&](const Constraint &part) { return part(subject); };
    return needsAll ? llvm::all_of(parts, holds) : llvm::any_of(parts, holds);
  };
}

Constraint lathe::makeConstraint(const Datum &description) {
  auto kind = description[0].as<std::string>();
  ArrayRef<Datum> given = description.items().drop_front();
  if (kind == "class")
    return isOfClass(given[0].as<std::string>());
  if (kind == "type_id")
    return [ids = given[0].asListOf<TypeID>()](TypeOrAttr subject) {
      return llvm::is_contained(ids, typeIDOf(subject));
    };
  if (kind == "defined")
    return [identity = given[0].as<int64_t>()](TypeOrAttr subject) {
      const ParametricDefinition *definition = lookupDefinition(subject);
      return definition && llvm::is_contained(definition->identities, identity);
    };
  if (kind == "among")
    return [types = given[0].asListOf<Type>(),
            attrs = given[0].asListOf<Attribute>()](TypeOrAttr subject) {
      auto type = dyn_cast<Type>(subject);
      return type ? llvm::is_contained(types, type)
                  : llvm::is_contained(attrs, cast<Attribute>(subject));
    };
  if (kind == "in_range")
    return [name = given[0].as<std::string>(), low = given[1].as<int64_t>(),
            high = given[2].as<int64_t>()](TypeOrAttr subject) {
      std::optional<int64_t> number = measureOf(name, subject);
      return number && low <= *number && *number <= high;
    };
  if (kind == "flags")
    return isFlags(given[0].as<Type>(), given[1].asListOf<int64_t>());
  if (kind == "shape")
    return [](TypeOrAttr subject) {
      auto sizes = getIntegers(cast<Attribute>(subject));
      return sizes && llvm::all_of(*sizes, [](int64_t size) {
               return size >= 0 || ShapedType::isDynamic(size);
             });
    };
  return combine(kind, llvm::map_to_vector<0>(given, makeConstraint));
}
