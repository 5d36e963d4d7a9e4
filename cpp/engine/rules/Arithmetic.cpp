//===- Arithmetic.cpp - The operators on numbers --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/Expression.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace lathe;
using llvm::APSInt;

static constexpr Undefined kNeedsInteger{"it needs integers"},
    kNeedsFloat{"it needs floats"}, kMisfit{"a number does not fit the type"};

/// Plain integers have no width to bound a shift.
static constexpr unsigned kMaxPlainShift = 1 << 16;

static bool isUnsigned(Type type) {
  return type && elementTypeOf(type).isUnsignedInteger();
}

static Number integerResult(APInt value, Type type) {
  if (!type)
    value = value.sextOrTrunc(std::max(64u, value.getSignificantBits()));
  return {std::move(value), type};
}

//===----------------------------------------------------------------------===//
// Two operands
//===----------------------------------------------------------------------===//

/// Picks the form of an operator that reads integers as their type says.
static Operator withSignedness(Operator op, bool isUnsigned) {
  switch (op) {
  case Operator::Lt:
    return isUnsigned ? Operator::ULt : Operator::SLt;
  case Operator::Le:
    return isUnsigned ? Operator::ULe : Operator::SLe;
  case Operator::Gt:
    return isUnsigned ? Operator::UGt : Operator::SGt;
  case Operator::Ge:
    return isUnsigned ? Operator::UGe : Operator::SGe;
  case Operator::Shr:
    return isUnsigned ? Operator::LShr : Operator::AShr;
  case Operator::FloorDiv:
    return isUnsigned ? Operator::UDiv : op;
  case Operator::Mod:
    return isUnsigned ? Operator::URem : op;
  default:
    return op;
  }
}

static Reading readingOf(Operator op) {
  if (op == Operator::FloorDiv || op == Operator::Mod ||
      (op >= Operator::SDiv && op <= Operator::SMulOverflows))
    return Reading::Signed;
  return op >= Operator::UDiv && op <= Operator::UMulOverflows
             ? Reading::Unsigned
             : Reading::Either;
}

/// A plain integer takes part as it is, whether or not it fits.
static bool compareIntegers(Operator op, const Number &a, const Number &b) {
  auto read = [&](const Number &number) {
    return APSInt(*number.getInteger(), number.type && op >= Operator::ULt);
  };
  int order = APSInt::compareValues(read(a), read(b));
  switch (op) {
  case Operator::SLt:
  case Operator::ULt:
    return order < 0;
  case Operator::SLe:
  case Operator::ULe:
    return order <= 0;
  case Operator::SGt:
  case Operator::UGt:
    return order > 0;
  default:
    return order >= 0;
  }
}

static bool isShift(Operator op) {
  return op == Operator::Shl || op == Operator::AShr || op == Operator::LShr;
}

static Evaluation divide(Operator op, const APInt &a, const APInt &b,
                         Type type) {
  if (b.isZero())
    return Undefined{"it divides by zero"};
  bool overflows = false;
  APInt result;
  switch (op) {
  case Operator::SDiv:
    result = a.sdiv_ov(b, overflows);
    break;
  case Operator::FloorDiv:
    result = a.sfloordiv_ov(b, overflows);
    break;
  case Operator::UDiv:
    result = a.udiv(b);
    break;
  case Operator::URem:
    result = a.urem(b);
    break;
  default:
    result = a.srem(b);
    if (op == Operator::Mod && !result.isZero() &&
        result.isNegative() != b.isNegative())
      result += b;
  }
  if (overflows)
    return Undefined{"the quotient overflows"};
  return integerResult(std::move(result), type);
}

static Evaluation computeIntegers(Operator op, const APInt &a, const APInt &b,
                                  Type type) {
  if (isShift(op) && b.uge(a.getBitWidth()))
    return Undefined{"it shifts by the width or more"};
  auto give = [&](APInt value) { return integerResult(value, type); };
  auto overflows = [&](APInt (APInt::*method)(const APInt &, bool &) const) {
    bool overflow = false;
    (void)(a.*method)(b, overflow);
    return overflow;
  };
  // clang-format off
  switch (op) {
  case Operator::Eq: return a == b;
  case Operator::Ne: return a != b;
  case Operator::And: return give(a & b);
  case Operator::Or: return give(a | b);
  case Operator::Xor: return give(a ^ b);
  case Operator::Add: return give(a + b);
  case Operator::Sub: return give(a - b);
  case Operator::Mul: return give(a * b);
  case Operator::Shl: return give(a.shl(b));
  case Operator::AShr: return give(a.ashr(b));
  case Operator::LShr: return give(a.lshr(b));
  case Operator::SMin: return give(llvm::APIntOps::smin(a, b));
  case Operator::SMax: return give(llvm::APIntOps::smax(a, b));
  case Operator::UMin: return give(llvm::APIntOps::umin(a, b));
  case Operator::UMax: return give(llvm::APIntOps::umax(a, b));
  case Operator::SAddOverflows: return overflows(&APInt::sadd_ov);
  case Operator::SSubOverflows: return overflows(&APInt::ssub_ov);
  case Operator::SMulOverflows: return overflows(&APInt::smul_ov);
  case Operator::UAddOverflows: return overflows(&APInt::uadd_ov);
  case Operator::USubOverflows: return overflows(&APInt::usub_ov);
  case Operator::UMulOverflows: return overflows(&APInt::umul_ov);
  case Operator::Div: return Undefined{"integers need //, sdiv or udiv"};
  default: return divide(op, a, b, type);
  }
  // clang-format on
}

/// Works in a width at which nothing wraps.
static Evaluation computePlain(Operator op, const APInt &a, const APInt &b) {
  if (readingOf(op) == Reading::Unsigned && (a.isNegative() || b.isNegative()))
    return Undefined{"a negative number has no unsigned reading"};
  unsigned width = a.getBitWidth() + b.getBitWidth();
  if (isShift(op) && b.ugt(kMaxPlainShift))
    return Undefined{"the shift is negative or too long"};
  if (isShift(op))
    width += b.getZExtValue();
  return computeIntegers(op, a.sext(width), b.sext(width), Type());
}

static Evaluation computeFloats(Operator op, const APFloat &a, const APFloat &b,
                                Type type) {
  // clang-format off
  switch (op) {
  case Operator::Add: return Number{a + b, type};
  case Operator::Sub: return Number{a - b, type};
  case Operator::Mul: return Number{a * b, type};
  case Operator::Div: return Number{a / b, type};
  case Operator::Eq: return a == b;
  case Operator::Ne: return a != b;
  case Operator::Lt: return a < b;
  case Operator::Le: return a <= b;
  case Operator::Gt: return a > b;
  case Operator::Ge: return a >= b;
  default: return kNeedsInteger;
  }
  // clang-format on
}

/// The formats of a few bits lack results that arithmetic can have.
static bool lacksResults(const llvm::fltSemantics &semantics) {
  return !APFloat::semanticsHasNaN(semantics) ||
         !APFloat::semanticsHasSignedRepr(semantics);
}
static constexpr Undefined kPartialFloat{
    "its float type has no NaN or no sign"};

Evaluation lathe::computeNumber(Operator op, const Number &left,
                                const Number &right, MLIRContext *context) {
  Type type = left.type ? left.type : right.type;
  if (right.type && right.type != type &&
      right.getElementType() != elementTypeOf(type))
    return Undefined{"its operands differ in type"};

  if (left.getFloat() || right.getFloat() || (op == Operator::Div && !type)) {
    Type real = type ? type : Float64Type::get(context);
    std::optional<Number> a = left.as(real), b = right.as(real);
    if (!a || !b)
      return kMisfit;
    if (op >= Operator::Add && op <= Operator::Div &&
        lacksResults(a->getFloat()->getSemantics()))
      return kPartialFloat;
    return computeFloats(op, *a->getFloat(), *b->getFloat(), type);
  }

  op = withSignedness(op, isUnsigned(type));
  if (op >= Operator::SLt)
    return compareIntegers(op, left, right);
  if (left.type && right.type)
    return computeIntegers(op, *left.getInteger(), *right.getInteger(), type);
  if (!type)
    return computePlain(op, *left.getInteger(), *right.getInteger());
  std::optional<Number> a = left.as(type, readingOf(op)),
                        b = right.as(type, readingOf(op));
  if (a && b)
    return computeIntegers(op, *a->getInteger(), *b->getInteger(), type);
  if (op == Operator::Eq || op == Operator::Ne)
    return op == Operator::Ne;
  return kMisfit;
}

//===----------------------------------------------------------------------===//
// One operand
//===----------------------------------------------------------------------===//

static Evaluation computeFloat(Operator op, const APFloat &value, Type type) {
  if (op == Operator::Neg && lacksResults(value.getSemantics()))
    return kPartialFloat;
  // clang-format off
  switch (op) {
  case Operator::Neg: return Number{-value, type};
  case Operator::Abs: return Number{abs(value), type};
  case Operator::IsNegative: return value.isNegative();
  case Operator::IsNaN: return value.isNaN();
  case Operator::IsFinite: return value.isFinite();
  case Operator::HasExactInverse: return value.getExactInverse(nullptr);
  default: return kNeedsInteger;
  }
  // clang-format on
}

Evaluation lathe::computeNumber(Operator op, const Number &operand) {
  Type type = operand.type;
  if (const APFloat *real = operand.getFloat())
    return computeFloat(op, *real, type);

  APInt value = *operand.getInteger();
  if (!type) {
    if (op >= Operator::Log2 && op <= Operator::CountTrailingZeros &&
        (op == Operator::CountLeadingZeros || value.isNegative() ||
         (op == Operator::CountTrailingZeros && value.isZero())))
      return Undefined{"it needs an integer with a width"};
    value = value.sext(value.getBitWidth() + 1);
  }
  if (op == Operator::Log2 && value.isZero())
    return Undefined{"zero has no logarithm"};
  auto count = [&](unsigned number) {
    return integerResult(APInt(value.getBitWidth(), number), type);
  };
  auto isNegative = [&] { return value.isNegative() && !isUnsigned(type); };
  // clang-format off
  switch (op) {
  case Operator::Invert: return integerResult(~value, type);
  case Operator::Neg: return integerResult(-value, type);
  case Operator::Abs: return integerResult(isNegative() ? -value : value, type);
  case Operator::Log2: return count(value.logBase2());
  case Operator::Popcount: return count(value.popcount());
  case Operator::CountLeadingZeros: return count(value.countl_zero());
  case Operator::CountTrailingZeros: return count(value.countr_zero());
  case Operator::IsPowerOfTwo: return value.isPowerOf2();
  case Operator::IsNegative: return isNegative();
  default: return kNeedsFloat;
  }
  // clang-format on
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

static Evaluation convertFloat(Operator op, APFloat value, Type element,
                               Type type) {
  bool ignored = false;
  if (auto real = dyn_cast<FloatType>(element);
      real && op == Operator::FPCast) {
    value.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &ignored);
    return Number{value, type};
  }
  if (!element.isIntOrIndex() ||
      (op != Operator::FPToSI && op != Operator::FPToUI))
    return Undefined{"it is not the cast between these types"};
  APSInt result(bitWidthOf(element), op == Operator::FPToUI);
  if (value.convertToInteger(result, APFloat::rmTowardZero, &ignored) &
      APFloat::opInvalidOp)
    return kMisfit;
  return Number{APInt(result), type};
}

static Evaluation convertInteger(Operator op, const APInt &value, Type element,
                                 Type type) {
  auto real = dyn_cast<FloatType>(element);
  if (real && (op == Operator::SIToFP || op == Operator::UIToFP)) {
    APFloat result(real.getFloatSemantics());
    result.convertFromAPInt(value, op == Operator::SIToFP,
                            APFloat::rmNearestTiesToEven);
    return Number{result, type};
  }
  if (real || op > Operator::Trunc)
    return Undefined{"it is not the cast between these types"};
  unsigned width = bitWidthOf(element);
  if (op == Operator::Trunc ? width > value.getBitWidth()
                            : width < value.getBitWidth())
    return Undefined{op == Operator::Trunc ? "the type is wider"
                                           : "the type is narrower"};
  return Number{op == Operator::ZExt ? value.zext(width)
                                     : value.sextOrTrunc(width),
                type};
}

Evaluation lathe::castNumber(Operator op, const Number &operand, Type element) {
  unsigned width = bitWidthOf(element);
  if (!width)
    return Undefined{"the type is no integer or float"};
  auto shaped = dyn_cast_if_present<ShapedType>(operand.type);
  Type type = shaped ? Type(shaped.clone(element)) : element;
  auto real = dyn_cast<FloatType>(element);
  const APInt *integer = operand.getInteger();

  if (op == Operator::Bitcast) {
    std::optional<Number> bits =
        integer && !operand.type
            ? operand.as(IntegerType::get(element.getContext(), width))
            : Number{integer ? *integer : operand.getFloat()->bitcastToAPInt(),
                     type};
    if (!bits || bits->getInteger()->getBitWidth() != width)
      return Undefined{"the type has another width"};
    if (real)
      return Number{APFloat(real.getFloatSemantics(), *bits->getInteger()),
                    type};
    return Number{bits->value, type};
  }
  if (real && lacksResults(real.getFloatSemantics()))
    return kPartialFloat;
  if (!integer)
    return convertFloat(op, *operand.getFloat(), element, type);
  if (operand.type)
    return convertInteger(op, *integer, element, type);

  if (integer->isNegative() && (op == Operator::ZExt || op == Operator::UIToFP))
    return Undefined{"a negative number has no unsigned reading"};
  if ((op == Operator::ZExt && !integer->isIntN(width)) ||
      (op == Operator::SExt && !integer->isSignedIntN(width)))
    return kMisfit;
  return convertInteger(op, real ? *integer : integer->sextOrTrunc(width),
                        element, type);
}
