//===- Patterns.h - The rewrites of the benchmarks, in C++ ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BENCHMARKS_PEER_PATTERNS_H
#define LATHE_BENCHMARKS_PEER_PATTERNS_H

#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace peer {

/// `name` is `square`, `fuse` or `many`, as in `workloads.py`.
mlir::FrozenRewritePatternSet patterns(llvm::StringRef name,
                                       mlir::MLIRContext *context);

/// The rules of `rules.py`.
mlir::FrozenRewritePatternSet computingPatterns(mlir::MLIRContext *context);

} // namespace peer

#endif // LATHE_BENCHMARKS_PEER_PATTERNS_H
