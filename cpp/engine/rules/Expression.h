//===- Expression.h - Conditions and computed constants -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_EXPRESSION_H
#define LATHE_ENGINE_RULES_EXPRESSION_H

#include "engine/rules/Number.h"

#include "mlir/IR/Operation.h"

#include <vector>

namespace lathe {

/// `docs/rules.md` gives the meaning of each. They are sorted by what they
/// take.
enum class Operator {
  // Leaves.
  Literal,
  BoundValue,
  BoundType,
  BoundAttribute,
  RootType,
  // Anything.
  Select,
  Eq,
  Ne,
  And,
  Or,
  // Two numbers.
  Xor,
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Mod,
  Shl,
  Shr,
  SDiv,
  SRem,
  AShr,
  SMin,
  SMax,
  SAddOverflows,
  SSubOverflows,
  SMulOverflows,
  UDiv,
  URem,
  LShr,
  UMin,
  UMax,
  UAddOverflows,
  USubOverflows,
  UMulOverflows,
  Lt,
  Le,
  Gt,
  Ge,
  SLt,
  SLe,
  SGt,
  SGe,
  ULt,
  ULe,
  UGt,
  UGe,
  // One number.
  Invert,
  Neg,
  Abs,
  Log2,
  Popcount,
  CountLeadingZeros,
  CountTrailingZeros,
  IsPowerOfTwo,
  IsNegative,
  IsNaN,
  IsFinite,
  HasExactInverse,
  // A number and a type.
  ZExt,
  SExt,
  Trunc,
  SIToFP,
  UIToFP,
  FPToSI,
  FPToUI,
  FPCast,
  Bitcast,
  // A type.
  TypeOf,
  ElementType,
  WithElementType,
  BitWidth,
  SignedMin,
  SignedMax,
  Rank,
  Dim,
  NumElements,
  HasStaticShape,
  HasShapeOf,
  IsInteger,
  IsIndex,
  IsFloat,
  IsVector,
  IsTensor,
  IsMemRef,
  // An attribute.
  At,
  IsIdentity,
};

/// Finds an operator by its name in Python.
std::optional<Operator> lookupOperator(llvm::StringRef name);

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
