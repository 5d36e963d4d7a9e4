//===- Dominance.h - Where ops should have been inserted ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_DOMINANCE_H
#define LATHE_ENGINE_CHECK_DOMINANCE_H

#include "engine/run/Observer.h"

namespace lathe {

/// Returns the first operand in `root` that its value does not dominate.
mlir::OpOperand *findUndominatedUse(mlir::Operation *root);

/// An op that a step replaced, and the op that now stands where it stood.
struct ReplacedOp {
  OpSketch op;
  mlir::Operation *next;
};

/// Returns a `dominance` event for `use`, given the ops that the guilty step
/// made or moved. Its ops are the user and the producer, or the op that owns
/// the block argument. Its first detail says what would work:
///
/// - `before`, `after`: inserting there, relative to a third op.
/// - `at-start`: inserting at the start of a block of the third op.
/// - `nowhere`: nothing does. The third op makes a value that the inserted ops
///   need, and the fourth needs them earlier.
/// - `conflict`: nothing does but moving the third op, which was inserted, past
///   the fourth, and that may change what the IR computes.
/// - `itself`: the op uses its own result.
/// - `unknown`: the step placed neither op.
///
/// A second detail, `replaced`, says that the step replaced the third op.
Event explainDominance(mlir::OpOperand &use,
                       const Touched<mlir::Operation> &placed,
                       const std::optional<ReplacedOp> &replaced);

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_DOMINANCE_H
