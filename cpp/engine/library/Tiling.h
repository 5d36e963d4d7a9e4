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

bool isTileable(mlir::Operation *op);

/// One dimension of an op's iteration domain.
struct DomainLoop {
  /// Unset if it is dynamic.
  std::optional<int64_t> size;
  bool isReduction;
};

llvm::Expected<llvm::SmallVector<DomainLoop>>
getIterationDomain(mlir::Operation *op);

struct TilingOptions {
  /// One for each loop. Zero leaves the loop alone, and not all are zero.
  llvm::SmallVector<mlir::OpFoldResult> sizes;
  /// A permutation of the loops, or empty.
  llvm::SmallVector<int64_t> interchange;
  /// Whether to make one `scf.forall` rather than a nest of `scf.for`.
  bool parallel = false;
  /// What to compute inside the loops, if that gives the same result.
  llvm::SmallVector<mlir::Operation *> producers;
};

struct Tiled {
  llvm::SmallVector<mlir::Operation *> loops, ops;
};

/// Replaces `op` with loops over its tiles, or fails and changes nothing.
llvm::Expected<Tiled> tile(GuardedRewriter &rewriter, mlir::Operation *op,
                           const TilingOptions &options);

} // namespace lathe

#endif // LATHE_ENGINE_LIBRARY_TILING_H
