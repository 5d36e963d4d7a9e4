//===- ControlFlow.h - Dominance between blocks that keep changing --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_CONTROLFLOW_H
#define LATHE_ENGINE_CHECK_CONTROLFLOW_H

#include "engine/run/Observer.h"

namespace lathe {

/// MLIR rebuilds a dominator tree after each change to control flow, which is
/// quadratic for a lowering that makes many. This answers by searching near the
/// blocks in question, and tells the few changes that can harm distant ops.
class ControlFlow {
public:
  /// Both blocks must be in one region.
  bool dominates(mlir::Block *first, mlir::Block *second);

  /// Takes the successors of `block` as they are now.
  void learn(mlir::Block *block);
  /// The branch at the end of `block` is changing.
  void touch(mlir::Block *block);
  void inserted(mlir::Block *block);
  void erased(mlir::Block *block);
  bool hasChanged() const { return changed; }

  /// Ends a step. Returns the ops whose old blocks it has joined in a new way.
  /// Elsewhere it has only cut, split or merged paths, which leaves each old
  /// block dominating what it did.
  llvm::SmallVector<mlir::Operation *, 0> endStep();

  /// For when the IR in `roots` may have changed without notice.
  void relearn(llvm::ArrayRef<mlir::Operation *> roots);

private:
  using Blocks = llvm::SmallVector<mlir::Block *, 2>;
  bool addsPath(mlir::Block *block) const;

  /// The successors before the step, of blocks that it kept and that it erased.
  llvm::DenseMap<mlir::Block *, Blocks> edges, erasedEdges;
  Touched<mlir::Block> touched, fresh;
  bool changed = false;
  llvm::DenseSet<std::pair<mlir::Block *, mlir::Block *>> knownToDominate;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_CONTROLFLOW_H
