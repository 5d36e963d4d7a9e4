//===- Replacement.h - The right-hand side of a rule ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_REPLACEMENT_H
#define LATHE_ENGINE_REWRITE_REPLACEMENT_H

#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/Error.h"

#include <variant>

namespace lathe {

/// Adds the result types that the op's definition gives for `state`.
llvm::Error inferResultTypes(mlir::OperationState &state);

/// Builds ops from what a tree has bound, and replaces the root with them.
struct Replacement {
  /// Where a value, a type or an attribute comes from.
  struct Source {
    enum class Kind {
      /// The variable `index`.
      Variable,
      /// `literal`, a type or an attribute.
      Literal,
      /// Result `result` of the built op `index`.
      Built,
      /// `number`, as an attribute of the op's own result type.
      Number,
      /// The type of the value in variable `index`.
      TypeOfVariable,
      /// The type of the root's result `index`.
      RootType,
    };

    Kind kind;
    unsigned index = 0, result = 0;
    const void *literal = nullptr;
    std::variant<int64_t, double> number = {};
  };

  struct Op {
    enum class Types { Given, Inferred, SameAsRoot };

    mlir::OperationName name;
    llvm::SmallVector<Source, 2> operands;
    llvm::SmallVector<std::pair<mlir::StringAttr, Source>, 0> attributes;
    Types types;
    llvm::SmallVector<Source, 0> resultTypes;
  };

  /// Leaves the IR as it was if it fails.
  llvm::Error apply(mlir::Operation *root, llvm::ArrayRef<const void *> bound,
                    mlir::PatternRewriter &rewriter) const;

  std::vector<Op> ops;
  /// Without these, the results of the last op replace the root's.
  std::optional<llvm::SmallVector<Source, 1>> results;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_REPLACEMENT_H
