//===- Scope.h - The IR that an analysis reads ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_SCOPE_H
#define LATHE_ENGINE_ANALYSIS_SCOPE_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// Returns `op` or the op around it that is top-level, or unless `whole` the
/// closest that is isolated from above. It never leaves the op of a running
/// pass, since other threads may be changing what is outside.
mlir::Operation *scopeOf(mlir::Operation *op, bool whole);
mlir::Operation *scopeOf(mlir::Value value, bool whole);

/// Returns the op that has all uses of `symbol` in it.
llvm::Expected<mlir::Operation *> scopeOfUses(mlir::Operation *symbol);

/// MLIR's analyses take it for granted that their IR is valid and complete.
llvm::Error checkAnalyzable(mlir::Operation *scope);

/// Calls `visit` for the values inside `scope`, in the order of the text.
void walkValues(mlir::Operation *scope,
                llvm::function_ref<void(mlir::Value)> visit);

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_SCOPE_H
