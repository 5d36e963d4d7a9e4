//===- Structure.h - Slices, aliases, liveness and calls ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_STRUCTURE_H
#define LATHE_ENGINE_ANALYSIS_STRUCTURE_H

#include "engine/analysis/Dominators.h"

#include "mlir/Analysis/Liveness.h"
#include "llvm/ADT/SetVector.h"

namespace lathe {

/// Returns MLIR's slice of `root`, with definitions before their uses. It
/// leaves out the ops that `filter` rejects, and what only they lead to.
std::vector<mlir::Operation *>
getSlice(llvm::PointerUnion<mlir::Operation *, mlir::Value> root,
         Direction direction,
         llvm::function_ref<bool(mlir::Operation *)> filter);

bool mayAlias(mlir::Value a, mlir::Value b);

/// MLIR's `Liveness`, with sets in the order of the text.
class LiveValues {
public:
  explicit LiveValues(mlir::Operation *scope);

  llvm::SmallVector<mlir::Value> getLiveIn(mlir::Block *block) const;
  llvm::SmallVector<mlir::Value> getLiveOut(mlir::Block *block) const;
  /// Unlike MLIR's, this looks beyond the region of `op`.
  llvm::Expected<bool> isDeadAfter(mlir::Value value,
                                   mlir::Operation *op) const;

private:
  llvm::SmallVector<mlir::Value>
  sorted(const mlir::Liveness::ValueSetT &values) const;

  mlir::Liveness liveness;
  llvm::DenseMap<mlir::Value, unsigned> positions;
};

/// Returns the function that `call` calls, or null if that is not known.
llvm::Expected<mlir::Operation *> getCallee(mlir::Operation *call);

/// MLIR's `CallGraph`, with callers, and with edges to declarations.
struct Calls {
  explicit Calls(mlir::Operation *scope);

  struct Edges {
    /// Null stands for callees that are not known.
    llvm::SetVector<mlir::Operation *> callees, callers;
  };
  llvm::Expected<const Edges &> getEdges(mlir::Operation *function) const;

  llvm::DenseMap<mlir::Operation *, Edges> functions;
  /// The strongly connected components, callees first.
  std::vector<std::vector<mlir::Operation *>> components;
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_STRUCTURE_H
