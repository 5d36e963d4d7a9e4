//===- Analyses.h - Questions about IR ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_ANALYSES_H
#define LATHE_ENGINE_ANALYSIS_ANALYSES_H

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace lathe {

//===----------------------------------------------------------------------===//
// Dominance
//===----------------------------------------------------------------------===//

// These answer as `DominanceInfo` and `PostDominanceInfo` do when they are new.
// They keep what the reported changes leave valid, so asking after each rewrite
// costs no more than the rewrite.

/// `post` asks about post-dominance.
bool properlyDominates(mlir::Operation *a, mlir::Operation *b, bool post);
bool properlyDominates(mlir::Block *a, mlir::Block *b, bool post);

//===----------------------------------------------------------------------===//
// Data flow
//===----------------------------------------------------------------------===//

/// What MLIR's solver has found in a scope, which must verify.
template <typename State>
struct Solution {
  /// Each value, with its state unless none reaches it.
  std::vector<std::pair<mlir::Value, std::optional<State>>> states;
  /// Each block, and whether it may run.
  std::vector<std::pair<mlir::Block *, bool>> blocks;
};

Solution<mlir::ConstantIntRanges> solveRanges(mlir::Operation *scope);

/// Returns the ranges of the results of `op`, which must verify.
llvm::SmallVector<std::optional<mlir::ConstantIntRanges>>
inferRanges(mlir::Operation *op,
            llvm::ArrayRef<mlir::ConstantIntRanges> operands);

/// A sparse forward analysis whose states are kept elsewhere. A method that
/// fails returns null or nothing, and from then on all must.
class ForwardAnalysis {
public:
  using State = void *;
  using States = llvm::SmallVector<State, 4>;

  virtual ~ForwardAnalysis() = default;

  /// The state of a value about which nothing is known.
  virtual State getEntryState(mlir::Value value) = 0;
  /// Returns `known` if that covers `incoming`.
  virtual State join(mlir::Value value, State known, State incoming) = 0;
  /// Returns one state for each result.
  virtual States visitOperation(mlir::Operation *op,
                                const States &operands) = 0;
  /// For an argument that no branch sets, such as an induction variable.
  virtual State visitArgument(mlir::Value argument, const States &operands) = 0;

  Solution<State> solve(mlir::Operation *scope);
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_ANALYSES_H
