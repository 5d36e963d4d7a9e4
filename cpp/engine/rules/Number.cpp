//===- Number.cpp - An integer or a float, and its type -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/Expression.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace lathe;

Type lathe::elementTypeOf(Type type) {
  // A cast to an interface is slow, above all if it fails.
  if (!type || isa<IntegerType, IndexType, Float32Type, Float64Type,
                   Float16Type, BFloat16Type>(type))
    return type;
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getElementType();
  return getElementTypeOrSelf(type);
}

unsigned lathe::bitWidthOf(Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    return integer.getWidth();
  if (isa<IndexType>(element))
    return IndexType::kInternalStorageBitWidth;
  auto real = dyn_cast<FloatType>(element);
  return real ? real.getWidth() : 0;
}

std::optional<Number> Number::of(Attribute attribute) {
  if (auto integer = dyn_cast_if_present<IntegerAttr>(attribute))
    return Number{integer.getValue(), integer.getType()};
  if (auto real = dyn_cast_if_present<FloatAttr>(attribute))
    return Number{real.getValue(), real.getType()};
  auto splat = dyn_cast_if_present<SplatElementsAttr>(attribute);
  if (!splat)
    return std::nullopt;
  Type type = splat.getType(), element = elementTypeOf(type);
  if (element.isIntOrIndex())
    return Number{splat.getSplatValue<APInt>(), type};
  if (isa<FloatType>(element))
    return Number{splat.getSplatValue<APFloat>(), type};
  return std::nullopt;
}

Type Number::getElementType() const { return elementTypeOf(type); }

/// Rounding may not make a number infinite, NaN or zero.
static std::optional<APFloat> round(const Number &plain,
                                    const llvm::fltSemantics &semantics) {
  const APInt *integer = plain.getInteger();
  // Of an integer, this needs only the sign and whether it is zero.
  APFloat exact =
      integer
          ? APFloat(integer->isNegative() ? -1.0 : double(!integer->isZero()))
          : *plain.getFloat();
  if ((exact.isNegative() && !APFloat::semanticsHasSignedRepr(semantics)) ||
      (exact.isZero() && !APFloat::semanticsHasZero(semantics)) ||
      (exact.isNaN() && !APFloat::semanticsHasNaN(semantics)) ||
      (exact.isInfinity() && !APFloat::semanticsHasInf(semantics)))
    return std::nullopt;
  constexpr auto nearest = APFloat::rmNearestTiesToEven;
  APFloat rounded = integer ? APFloat(semantics) : exact;
  bool inexact = false;
  APFloat::opStatus status =
      integer ? rounded.convertFromAPInt(*integer, /*IsSigned=*/true, nearest)
              : rounded.convert(semantics, nearest, &inexact);
  if ((status & APFloat::opOverflow) ||
      rounded.getCategory() != exact.getCategory())
    return std::nullopt;
  return rounded;
}

std::optional<Number> Number::as(Type target, Reading reading) const {
  Type element = elementTypeOf(target);
  if (type) {
    if (type != target && getElementType() != element)
      return std::nullopt;
    return Number{value, target};
  }
  if (const APInt *integer = getInteger(); integer && element.isIntOrIndex()) {
    unsigned width = bitWidthOf(element);
    if ((reading != Reading::Unsigned && integer->isSignedIntN(width)) ||
        (reading != Reading::Signed && !integer->isNegative() &&
         integer->isIntN(width)))
      return Number{integer->sextOrTrunc(width), target};
  } else if (auto real = dyn_cast<FloatType>(element)) {
    if (std::optional<APFloat> rounded = round(*this, real.getFloatSemantics()))
      return Number{std::move(*rounded), target};
  }
  return std::nullopt;
}

Attribute Number::toAttribute() const {
  if (type == getElementType())
    return getInteger() ? Attribute(IntegerAttr::get(type, *getInteger()))
                        : Attribute(FloatAttr::get(type, *getFloat()));
  auto shaped = isa<VectorType, RankedTensorType>(type) ? cast<ShapedType>(type)
                                                        : ShapedType();
  if (!shaped || !shaped.hasStaticShape())
    return {};
  return std::visit(
      [&](const auto &element) -> Attribute {
        return DenseElementsAttr::get(shaped, element);
      },
      value);
}
