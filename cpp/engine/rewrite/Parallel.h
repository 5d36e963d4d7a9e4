//===- Parallel.h - Rules over many functions, on threads -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_PARALLEL_H
#define LATHE_ENGINE_REWRITE_PARALLEL_H

#include "engine/rewrite/Drivers.h"

namespace lathe {

/// Whether rewriting each op in `root` on its own gives what `applyGreedily`
/// would. The caller must also know that no pattern calls Python.
bool canSplit(mlir::Operation *root, const Job &job,
              const GreedyOptions &options);

/// Does what `applyGreedily` does, with the ops in `root` divided among
/// `threads`. Meanwhile this thread keeps asking whether it
/// `isInterrupted`.
llvm::Expected<Outcome>
applyInParallel(mlir::Operation *root, const Job &job,
                const GreedyOptions &options, unsigned threads,
                llvm::function_ref<bool()> isInterrupted);

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_PARALLEL_H
