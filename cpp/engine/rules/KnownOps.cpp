//===- KnownOps.cpp - What rules know about arith and linalg --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/KnownOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

Attribute lathe::constantOf(Operation *op) {
  // The matcher would fold the op, and `getValue` would look an interface up.
  // Each takes longer than a whole tree.
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.getProperties().value;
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

bool lathe::hasImplicitBody(OperationName name) {
  auto *model = name.getInterface<linalg::LinalgOp>();
  return model && model->getRegionBuilder();
}

static bool canSelect(TypeRange elements) {
  return elements.size() == 4 && elements.front().isInteger(1) &&
         llvm::all_equal(elements.drop_front()) &&
         elements.back().isIntOrFloat();
}

static bool canCompute(linalg::ElementwiseKind kind, TypeRange elements) {
  using Kind = linalg::ElementwiseKind;
  if (kind == Kind::select)
    return canSelect(elements);
  bool isUnary = kind < Kind::add;
  if (elements.size() != (isUnary ? 2 : 3) || !llvm::all_equal(elements))
    return false;
  Type element = elements.front();
  if (isa<FloatType>(element))
    return kind != Kind::div_unsigned && kind != Kind::max_unsigned &&
           kind != Kind::min_unsigned;
  if (isUnary || kind == Kind::powf)
    return false;
  if (isa<ComplexType>(element))
    return kind <= Kind::div;
  return element.isInteger(1) ? kind == Kind::add || kind == Kind::mul
                              : element.isInteger();
}

/// Most builders report the types that they cannot take, but some abort.
static bool isSafeToBuild(Operation *op, TypeRange elements) {
  if (auto elementwise = dyn_cast<linalg::ElementwiseOp>(op))
    return elementwise.getKindAttr() &&
           canCompute(elementwise.getKind(), elements);
  if (elements.empty() || (llvm::any_of(elements, llvm::IsaPred<ComplexType>) &&
                           !op->getContext()->getLoadedDialect("complex")))
    return false;
  if (isa<linalg::BatchMatmulOp, linalg::BatchReduceMatmulOp>(op))
    return llvm::all_of(elements,
                        [](Type type) { return type.isIntOrFloat(); }) ||
           (isa<ComplexType>(elements.front()) && llvm::all_equal(elements));
  return !isa<linalg::SelectOp>(op) || canSelect(elements);
}

LogicalResult lathe::buildImplicitBody(Operation *op) {
  Block &body = op->getRegion(0).emplaceBlock();
  for (Type type : op->getOperandTypes())
    body.addArgument(isa<MemRefType, RankedTensorType>(type)
                         ? getElementTypeOrSelf(type)
                         : type,
                     op->getLoc());
  if (!isSafeToBuild(op, body.getArgumentTypes()))
    return op->emitOpError("has no body for these operands");

  auto builder = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), &body);
  bool reported = false;
  cast<linalg::LinalgOp>(op).getRegionBuilder()(
      builder, body, op->getAttrDictionary().getValue(), [&] {
        reported = true;
        return emitError(op->getLoc()) << "'" << op->getName() << "' op ";
      });
  return failure(reported);
}
