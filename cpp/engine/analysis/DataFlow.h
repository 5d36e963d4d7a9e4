//===- DataFlow.h - Analyses on MLIR's data-flow solver -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_DATAFLOW_H
#define LATHE_ENGINE_ANALYSIS_DATAFLOW_H

#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// What MLIR's `IntegerRangeAnalysis` finds in `scope`.
class IntegerRanges {
public:
  explicit IntegerRanges(mlir::Operation *scope);

  llvm::Expected<mlir::ConstantIntRanges> lookup(mlir::Value value) const;

private:
  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> ranges;
};

/// A sparse forward analysis whose states are kept elsewhere, and are known
/// here by their numbers. Once a method has failed, all must.
class ForwardAnalysis {
public:
  using State = uint64_t;
  using States = llvm::SmallVector<State, 4>;

  virtual ~ForwardAnalysis() = default;

  /// The state of a value about which nothing is known.
  virtual std::optional<State> getEntryState(mlir::Value value) = 0;
  /// Returns `known` if that covers `incoming`. The state of `value` has
  /// changed `numUpdates` times so far.
  virtual std::optional<State> join(mlir::Value value, State known,
                                    State incoming, unsigned numUpdates) = 0;
  /// Returns one state for each result.
  virtual std::optional<States> visitOperation(mlir::Operation *op,
                                               const States &operands) = 0;
  /// For an argument that no branch sets, such as an induction variable.
  virtual std::optional<State> visitArgument(mlir::BlockArgument argument,
                                             const States &operands) = 0;

  /// Returns the fixed point. It lacks the values that no state reaches.
  llvm::DenseMap<mlir::Value, State> solve(mlir::Operation *scope);
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_DATAFLOW_H
