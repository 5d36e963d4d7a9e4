//===- Constraint.cpp - Predicates on types and attributes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Parametric.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace lathe;

TypeID lathe::getTypeID(TypeOrAttr subject) {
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

Constraint constraints::isA(TypeID id) {
  return [id](TypeOrAttr subject) { return getTypeID(subject) == id; };
}

template <typename Class>
static bool is(TypeOrAttr subject) {
  using Base =
      std::conditional_t<std::is_base_of_v<Type, Class>, Type, Attribute>;
  return isa_and_present<Class>(dyn_cast<Base>(subject));
}

Constraint constraints::isA(StringRef className) {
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

Constraint constraints::equalTo(TypeOrAttr expected) {
  return [expected](TypeOrAttr subject) { return subject == expected; };
}

Constraint constraints::anyOf(std::vector<Constraint> choices) {
  return [choices = std::move(choices)](TypeOrAttr subject) {
    return llvm::any_of(
        choices, [&](const Constraint &choice) { return choice(subject); });
  };
}

Constraint constraints::allOf(std::vector<Constraint> parts) {
  return [parts = std::move(parts)](TypeOrAttr subject) {
    return llvm::all_of(parts,
                        [&](const Constraint &part) { return part(subject); });
  };
}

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

Constraint constraints::inRange(StringRef measure, int64_t low, int64_t high) {
  return [=, name = measure.str()](TypeOrAttr subject) {
    std::optional<int64_t> number = measureOf(name, subject);
    return number && low <= *number && *number <= high;
  };
}

Constraint constraints::withInnerType(Constraint outer, Constraint inner) {
  return
      [outer = std::move(outer), inner = std::move(inner)](TypeOrAttr subject) {
        if (!outer(subject))
          return false;
        Type type = getInnerType(subject);
        return type && inner(type);
      };
}

Constraint constraints::enumOf(Type type, std::vector<uint64_t> cases,
                               bool isFlags) {
  return [=](TypeOrAttr subject) {
    auto attr = dyn_cast_if_present<IntegerAttr>(dyn_cast<Attribute>(subject));
    if (!attr || attr.getType() != type)
      return false;
    uint64_t value = attr.getValue().getZExtValue(), covered = 0;
    for (uint64_t bits : cases)
      covered |= (bits & value) == bits ? bits : 0;
    return isFlags ? covered == value : llvm::is_contained(cases, value);
  };
}

Constraint constraints::derivedFrom(uintptr_t base) {
  return [base](TypeOrAttr subject) {
    const ParametricDefinition *definition = lookupDefinition(subject);
    return definition && llvm::is_contained(definition->bases, base);
  };
}

Constraint constraints::arrayOf(Constraint element) {
  return [element = std::move(element)](TypeOrAttr subject) {
    auto array = dyn_cast_if_present<ArrayAttr>(dyn_cast<Attribute>(subject));
    return array && llvm::all_of(array, element);
  };
}
