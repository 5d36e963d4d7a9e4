//===- Tiling.h - Tiling and fusion from a pattern ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_LIBRARY_TILING_H
#define LATHE_ENGINE_LIBRARY_TILING_H

#include "mlir/IR/OpDefinition.h"
#include "llvm/Support/Error.h"

namespace lathe {

class GuardedRewriter;

// These take an op that has `TilingInterface`, is in a block and verifies.

/// The size of a loop, unless it is dynamic, and whether it is a reduction.
using DomainLoop = std::tuple<std::optional<int64_t>, bool>;

std::vector<DomainLoop> getIterationDomain(mlir::Operation *op);

struct TilingOptions {
  /// One for each loop. Zero leaves the loop alone, and not all are zero.
  llvm::SmallVector<mlir::OpFoldResult> sizes;
  /// A permutation of the loops, or empty.
  llvm::SmallVector<int64_t> interchange;
  /// Whether to make one `scf.forall` rather than a nest of `scf.for`.
  bool parallel = false;
  /// What to compute inside the loops, and whether also where it gives the
  /// start value of a result.
  llvm::SmallVector<mlir::Operation *> producers;
  bool fuseDestinations = false;
};

struct Tiled {
  llvm::SmallVector<mlir::Operation *> loops, ops;
};

/// Replaces `op` with loops over its tiles, or fails and changes nothing.
llvm::Expected<Tiled> tile(GuardedRewriter &rewriter, mlir::Operation *op,
                           const TilingOptions &options);

} // namespace lathe

#endif // LATHE_ENGINE_LIBRARY_TILING_H
