//===- Screen.h - A quick look at large input -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SCREEN_H
#define LATHE_ENGINE_RUN_SCREEN_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// Does what MLIR's verifier does to `root` and `ops`, which are all the ops
/// below it with outer ones first, except that it verifies only one of the
/// plain ops that look alike. That takes a third of the time.
///
/// It finds what would crash a driver. A verifier that looks far from its op
/// may go unasked, so this does not replace verifying the result.
bool passesScreen(mlir::Operation *root, llvm::ArrayRef<mlir::Operation *> ops);

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SCREEN_H
