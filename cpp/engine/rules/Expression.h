//===- Expression.h - Conditions and computed constants -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_EXPRESSION_H
#define LATHE_ENGINE_RULES_EXPRESSION_H

#include "engine/support/Text.h"

#include <variant>

namespace lathe {

/// How the bits of an integer are read.
enum class Reading { Signed, Unsigned, Either };

/// A scalar or a splat. A *plain* number has no type yet: it is a signed
/// integer of whatever width it needs, or a double.
struct Number {
  static Number plain(int64_t value) {
    return {llvm::APInt(64, value, /*isSigned=*/true), {}};
  }

  /// Fails unless `attribute` is an integer, a float or a splat of one.
  static std::optional<Number> of(mlir::Attribute attribute);

  const llvm::APInt *getInteger() const {
    return std::get_if<llvm::APInt>(&value);
  }
  const llvm::APFloat *getFloat() const {
    return std::get_if<llvm::APFloat>(&value);
  }
  mlir::Type getElementType() const;

  /// Returns this number in `type`, which may have a shape. A typed number must
  /// have that element type already, and a plain one must fit it.
  std::optional<Number> as(mlir::Type type,
                           Reading reading = Reading::Either) const;

  /// Returns null if the type has a shape that no constant can have.
  mlir::Attribute toAttribute() const;

  std::variant<llvm::APInt, llvm::APFloat> value;
  mlir::Type type;
};

/// Like `getElementTypeOrSelf`, but quick for scalars, and null for null.
mlir::Type elementTypeOf(mlir::Type type);

/// The width of an integer, an index or a float, or else 0.
unsigned bitWidthOf(mlir::Type element);

/// `docs/rules.md` gives the meaning of each. They are sorted by what they
/// take.
LATHE_NAMED_ENUM(Operator,
                 // Leaves.
                 Literal, BoundValue, BoundType, BoundAttribute, RootType,
                 // Anything.
                 Select, Eq, Ne, And, Or,
                 // Two numbers.
                 Xor, Add, Sub, Mul, Div, FloorDiv, Mod, Shl, Shr, SDiv, SRem,
                 AShr, SMin, SMax, SAddOverflows, SSubOverflows, SMulOverflows,
                 UDiv, URem, LShr, UMin, UMax, UAddOverflows, USubOverflows,
                 UMulOverflows, Lt, Le, Gt, Ge, SLt, SLe, SGt, SGe, ULt, ULe,
                 UGt, UGe,
                 // One number.
                 Invert, Neg, Abs, Log2, Popcount, CountLeadingZeros,
                 CountTrailingZeros, IsPowerOfTwo, IsNegative, IsNaN, IsFinite,
                 HasExactInverse,
                 // A number and a type.
                 ZExt, SExt, Trunc, SIToFP, UIToFP, FPToSI, FPToUI, FPCast,
                 Bitcast,
                 // A type.
                 TypeOf, ElementType, WithElementType, BitWidth, SignedMin,
                 SignedMax, Rank, Dim, NumElements, HasStaticShape, HasShapeOf,
                 IsInteger, IsIndex, IsFloat, IsVector, IsTensor, IsMemRef,
                 // An attribute.
                 At, IsIdentity)

struct Expression;

/// Why an expression has no value.
struct Undefined {
  const char *reason;
  /// The innermost part that has none.
  const Expression *culprit = nullptr;
};

using Evaluation = std::variant<Undefined, bool, Number, mlir::Type,
                                mlir::Attribute, mlir::Value>;

/// What a tree has matched.
struct Bindings {
  /// For an op or a region.
  template <typename T>
  T *get(unsigned variable) const {
    return static_cast<T *>(const_cast<void *>(variables[variable]));
  }

  mlir::Operation *root;
  /// Opaque pointers to values, types, attributes, ops and regions.
  llvm::ArrayRef<const void *> variables;
};

struct Expression {
  Evaluation evaluate(const Bindings &bindings) const;

  /// Says that this gave `outcome`, and what its variables were.
  std::string explain(const Evaluation &outcome,
                      const Bindings &bindings) const;

  Operator op;
  std::vector<Expression> operands;
  /// The variable, or the root's result.
  unsigned index = 0;
  Evaluation literal = false;
  /// As the user wrote it.
  std::string text;
};

/// Each returns nothing if `outcome` cannot be read that way.
std::optional<bool> toCondition(const Evaluation &outcome);
std::optional<Number> toNumber(const Evaluation &outcome,
                               mlir::MLIRContext *context);
mlir::Type toType(const Evaluation &outcome);
/// A plain number becomes an `i64` or an `f64`.
mlir::Attribute toAttribute(const Evaluation &outcome,
                            mlir::MLIRContext *context);

/// Prints `outcome`, without the elements of a large constant.
std::string toText(const Evaluation &outcome);

/// The operators on numbers.
Evaluation computeNumber(Operator op, const Number &operand);
Evaluation computeNumber(Operator op, const Number &left, const Number &right,
                         mlir::MLIRContext *context);
Evaluation castNumber(Operator op, const Number &operand, mlir::Type element);

} // namespace lathe

#endif // LATHE_ENGINE_RULES_EXPRESSION_H
