//===- UserPattern.h - A pattern or a rule of the user's ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_USERPATTERN_H
#define LATHE_ENGINE_RULES_USERPATTERN_H

#include "engine/rules/Expression.h"
#include "engine/rules/Matcher.h"

#include "mlir/IR/PatternMatch.h"

#include <atomic>

namespace lathe {

class Verifier;

LATHE_NAMED_ENUM(ResultTypes, Given, Inferred, SameAsRoot)

/// Builds ops from what a tree has bound, and replaces the root with them.
struct Replacement {
  /// The value in variable `index`, or else that `result` of built op `index`.
  struct Source {
    unsigned index;
    std::optional<unsigned> result;
  };

  struct Constant {
    Expression value;
    /// The type for a plain number, and the shape for any.
    std::optional<Expression> type;
    /// Without this, a typed number may keep another element type.
    bool insistsOnType;
  };

  struct Op {
    explicit Op(mlir::OperationName name);

    mlir::OperationName name;
    /// If this is set, the op is an `arith.constant` and needs nothing else.
    std::optional<Constant> constant;
    llvm::SmallVector<Source, 3> operands;
    /// More operands: those of the op in a variable, from a position on.
    std::optional<std::pair<unsigned, unsigned>> rest;
    std::vector<std::pair<mlir::StringAttr, Expression>> attributes;
    ResultTypes types = ResultTypes::Inferred;
    std::vector<Expression> resultTypes;
    /// The variables that hold the regions to copy.
    std::vector<unsigned> regions;

    /// These follow from `name`, and are too slow to ask for each time.
    bool keepsOperandType, hasImplicitBody, isTerminator;
    /// Whether its verifier looks at nothing around it.
    bool standsAlone;
    /// For an op whose verifier looks only at its one type, some types that it
    /// has accepted. All threads share them.
    std::shared_ptr<std::array<std::atomic<const void *>, 16>> acceptedTypes;
  };

  /// Declines, with the reason, if the ops cannot be built for what is bound.
  /// The rewriter then hears of no change.
  mlir::LogicalResult apply(const Bindings &bindings,
                            mlir::PatternRewriter &rewriter,
                            Verifier &verifier) const;

  std::vector<Op> ops;
  /// Without these, the results of the last op replace the root's.
  std::optional<llvm::SmallVector<Source, 1>> results;
  /// Whether a value may take the place of a result of another type.
  bool mayChangeTypes = false;
  /// Whether `apply` only tells if it would succeed.
  bool isRehearsal = false;
};

struct PatternIdentity {
  std::string name;
  /// The Python file and line.
  std::string source;
  /// Without one, the pattern is offered every op.
  std::optional<mlir::OperationName> root;
  unsigned benefit = 1;
};

struct UserPattern : PatternIdentity {
  using Body = std::function<mlir::LogicalResult(const Bindings &,
                                                 mlir::PatternRewriter &)>;

  /// One choice among the pattern's alternatives and orders of operands.
  struct Variant {
    /// For an op that has passed `tests`: reads the variables into `bound`, and
    /// returns whether the conditions hold.
    bool bind(mlir::Operation *op,
              llvm::SmallVectorImpl<const void *> &bound) const;

    std::vector<Test> tests;
    std::vector<Term> variables;
    std::vector<Expression> conditions;
    Body body;
  };

  /// Makes the body of the rule `name`.
  static Body replacing(std::string name, Replacement replacement);

  /// Tries each variant in turn, without a `Matcher`, and has `call` run the
  /// bodies. If none gets that far, tells `rewriter` where the nearest failed.
  using Call =
      llvm::function_ref<mlir::LogicalResult(const Body &, const Bindings &)>;
  mlir::LogicalResult applyOrExplain(mlir::Operation *op,
                                     mlir::PatternRewriter &rewriter,
                                     Call call) const;

  /// Returns the reason why the pattern declines `op`, if it does. Its bodies
  /// must change nothing.
  std::optional<std::string> rehearse(mlir::Operation *op) const;

  std::vector<Variant> variants;
};

} // namespace lathe

#endif // LATHE_ENGINE_RULES_USERPATTERN_H
