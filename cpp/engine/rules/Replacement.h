//===- Replacement.h - The right-hand side of a rule ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_REPLACEMENT_H
#define LATHE_ENGINE_RULES_REPLACEMENT_H

#include "engine/rules/Expression.h"

#include "mlir/IR/PatternMatch.h"

#include <atomic>

namespace lathe {

class Verifier;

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
    enum class Types { Given, Inferred, SameAsRoot };

    explicit Op(mlir::OperationName name);

    mlir::OperationName name;
    /// If this is set, the op is an `arith.constant` and needs nothing else.
    std::optional<Constant> constant;
    llvm::SmallVector<Source, 3> operands;
    /// More operands: those of the op in a variable, from a position on.
    std::optional<std::pair<unsigned, unsigned>> rest;
    std::vector<std::pair<mlir::StringAttr, Expression>> attributes;
    Types types = Types::Inferred;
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

} // namespace lathe

#endif // LATHE_ENGINE_RULES_REPLACEMENT_H
