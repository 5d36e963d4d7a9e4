//===- UserPattern.h - A pattern or a rule of the user's ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_USERPATTERN_H
#define LATHE_ENGINE_RULES_USERPATTERN_H

#include "engine/rules/Matcher.h"
#include "engine/rules/Replacement.h"

namespace lathe {

struct UserPattern {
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

  /// Tries each variant in turn, without a `Matcher`. If none gets as far as
  /// its body, tells `rewriter` where the nearest failed.
  mlir::LogicalResult applyOrExplain(mlir::Operation *op,
                                     mlir::PatternRewriter &rewriter) const;

  /// Returns the reason why the pattern declines `op`, if it does. Its bodies
  /// must change nothing.
  std::optional<std::string> rehearse(mlir::Operation *op) const;

  std::string name;
  /// The Python file and line.
  std::string source;
  /// Without one, the pattern is offered every op.
  std::optional<mlir::OperationName> root;
  unsigned benefit = 1;
  std::vector<Variant> variants;
};

} // namespace lathe

#endif // LATHE_ENGINE_RULES_USERPATTERN_H
