//===- Library.h - MLIR's pattern sets, and tiling ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_LIBRARY_LIBRARY_H
#define LATHE_ENGINE_LIBRARY_LIBRARY_H

#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/Support/Error.h"

#include <map>

namespace lathe {

/// Returns the transform ops that stand for sets of patterns, with the names of
/// their attributes.
std::map<std::string, std::vector<std::string>>
getPatternDescriptors(mlir::MLIRContext *context);

/// Adds the patterns of such an op, which must outlive them.
llvm::Error populateFromDescriptor(mlir::RewritePatternSet &set,
                                   mlir::Operation *descriptor);

/// Decides whether to fuse the owner of an operand with its producer.
using FusionControl = std::function<bool(mlir::OpOperand *)>;

/// Adds one of the sets that no transform op stands for.
void populateExtraSet(mlir::RewritePatternSet &set, llvm::StringRef name,
                      const FusionControl &control);

/// Drops the patterns for other ops than `roots`. Fails if there is none for
/// one of those.
llvm::Error keepPatternsFor(mlir::RewritePatternSet &set,
                            llvm::ArrayRef<std::string> roots);

/// Names the patterns that are plain functions after `setName` and their root.
void nameAnonymousPatterns(mlir::RewritePatternSet &set,
                           llvm::StringRef setName);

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

#endif // LATHE_ENGINE_LIBRARY_LIBRARY_H
