//===- Arith.cpp - What rules know about the arith dialect ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/KnownOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

Attribute lathe::constantOf(Operation *op) {
  // The matcher would fold the op, which takes longer than a whole tree.
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.getValue();
  Attribute constant;
  matchPattern(op, m_Constant(&constant));
  if (!isa_and_present<IntegerAttr, FloatAttr, DenseElementsAttr>(constant))
    return constant;

  // `llvm.mlir.constant` may spell its number in another type than it has.
  Type spelled = getElementTypeOrSelf(constant);
  Type actual = getElementTypeOrSelf(op->getResult(0));
  if (spelled == actual || !actual.isIntOrFloat())
    return constant;
  auto integer = dyn_cast<IntegerAttr>(constant);
  if (!integer || !actual.isInteger())
    return nullptr;
  bool isUnsigned = spelled.isUnsignedInteger() || spelled.isInteger(1);
  return IntegerAttr::get(actual,
                          APSInt(integer.getValue(), isUnsigned)
                              .extOrTrunc(actual.getIntOrFloatBitWidth()));
}

Operation *lathe::createConstant(Location loc, OperationName name,
                                 Attribute value) {
  auto typed = dyn_cast<TypedAttr>(value);
  if (!typed)
    return nullptr;
  OperationState state(loc, name);
  state.addTypes(typed.getType());
  auto constant = cast<arith::ConstantOp>(Operation::create(state));
  constant.setValueAttr(typed);
  return constant;
}

bool lathe::holdsFlags(Attribute attribute) {
  return isa<arith::FastMathFlagsAttr, arith::IntegerOverflowFlagsAttr>(
      attribute);
}

unsigned lathe::flagsOf(Attribute attribute) {
  if (auto flags = dyn_cast_if_present<arith::FastMathFlagsAttr>(attribute))
    return unsigned(flags.getValue());
  auto flags = dyn_cast_if_present<arith::IntegerOverflowFlagsAttr>(attribute);
  return flags ? unsigned(flags.getValue()) : 0;
}

template <typename Flags>
static Attribute combine(Attribute a, Attribute b, bool either) {
  auto left = dyn_cast<Flags>(a), right = dyn_cast<Flags>(b);
  if (!left || !right)
    return {};
  return Flags::get(a.getContext(), either
                                        ? left.getValue() | right.getValue()
                                        : left.getValue() & right.getValue());
}

Attribute lathe::combineFlags(Attribute a, Attribute b, bool either) {
  if (Attribute flags = combine<arith::FastMathFlagsAttr>(a, b, either))
    return flags;
  return combine<arith::IntegerOverflowFlagsAttr>(a, b, either);
}
