//===- RewriteSets.h - MLIR's rewrite patterns by name --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_LIBRARY_REWRITESETS_H
#define LATHE_ENGINE_LIBRARY_REWRITESETS_H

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

} // namespace lathe

#endif // LATHE_ENGINE_LIBRARY_REWRITESETS_H
