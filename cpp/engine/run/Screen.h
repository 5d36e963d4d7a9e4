//===- Screen.h - A quick look at large input -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_SCREEN_H
#define LATHE_ENGINE_RUN_SCREEN_H

#include "engine/run/QuickChecks.h"

namespace lathe {

/// Does what MLIR's verifier does, in a fraction of the time. Of the ops that
/// look alike, regions and all, it verifies only the first.
///
/// It finds what would crash a driver. A verifier that looks far from its op
/// may go unasked, so this does not replace verifying the result.
class Screen {
public:
  /// Each op is entered before those in its regions, and left after them.
  /// Neither runs a verifier, so the IR may be in any state.
  void enter(mlir::Operation *op);
  void leave();

  /// Reports errors through the context, as verifiers do.
  bool passes();

  /// The same for `root` alone, in a walk of its own.
  static bool passes(mlir::Operation *root);

private:
  struct Frame {
    mlir::Operation *op;
    Looks looks;
    size_t numNovel;
    bool isolated, inSymbolTable;
  };

  bool isPlainlyAvailable(mlir::Value value) const;
  bool distantValuesAreAvailable();
  bool symbolsResolve();

  TraitCache traits;
  Lookalikes lookalikes;
  llvm::SmallVector<Frame> frames;
  /// The ops to verify, outer ones first.
  std::vector<mlir::Operation *> novel;
  std::vector<mlir::Operation *> symbols, symbolUsers;
  /// Uses that take a dominator tree, which needs every block to be sound.
  std::vector<mlir::OpOperand *> distant;
  bool sound = true;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_SCREEN_H
