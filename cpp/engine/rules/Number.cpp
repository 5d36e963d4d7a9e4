//===- Number.cpp - An integer or a float, and its type -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/Number.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace lathe;

Type lathe::elementTypeOf(Type type) {
  if (!type || isa<IntegerType, IndexType>(type))
    return type;
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.getElementType() : type;
}

unsigned lathe::bitWidthOf(Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    return integer.getWidth();
  if (auto real = dyn_cast<FloatType>(element))
    return real.getWidth();
  return isa<IndexType>(element) ? IndexType::kInternalStorageBitWidth : 0;
}

std::optional<Number> Number::of(Attribute attribute) {
  if (auto integer = dyn_cast_if_present<IntegerAttr>(attribute))
    return Number{integer.getValue(), integer.getType()};
  if (auto real = dyn_cast_if_present<FloatAttr>(attribute))
    return Number{real.getValue(), real.getType()};
  auto splat = dyn_cast_if_present<SplatElementsAttr>(attribute);
  if (splat && splat.getElementType().isIntOrIndex())
    return Number{splat.getSplatValue<APInt>(), splat.getType()};
  if (splat && isa<FloatType>(splat.getElementType()))
    return Number{splat.getSplatValue<APFloat>(), splat.getType()};
  return std::nullopt;
}

Type Number::getElementType() const { return elementTypeOf(type); }

/// Rounding may not make a number infinite, NaN or zero.
static std::optional<APFloat> round(const Number &plain,
                                    const llvm::fltSemantics &semantics) {
  APFloat exact(APFloat::IEEEquad());
  bool inexact = false;
  if (const APInt *integer = plain.getInteger())
    exact.convertFromAPInt(*integer, true, APFloat::rmNearestTiesToEven);
  else
    (exact = *plain.getFloat())
        .convert(APFloat::IEEEquad(), APFloat::rmNearestTiesToEven, &inexact);
  if ((exact.isNegative() && !APFloat::semanticsHasSignedRepr(semantics)) ||
      (exact.isNaN() && !APFloat::semanticsHasNaN(semantics)) ||
      (exact.isInfinity() && !APFloat::semanticsHasInf(semantics)))
    return std::nullopt;
  APFloat rounded = exact;
  APFloat::opStatus status =
      rounded.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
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

TypedAttr Number::toAttribute() const {
  if (auto *integer = getInteger(); integer && type.isIntOrIndex())
    return IntegerAttr::get(type, *integer);
  if (isa<FloatType>(type))
    return FloatAttr::get(type, *getFloat());
  if (!isa<VectorType, RankedTensorType>(type) ||
      !cast<ShapedType>(type).hasStaticShape())
    return {};
  return std::visit(
      [&](const auto &element) {
        return cast<TypedAttr>(
            DenseElementsAttr::get(cast<ShapedType>(type), element));
      },
      value);
}
