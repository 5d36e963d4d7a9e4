//===- Ancestry.h - Questions about what encloses what --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_ANCESTRY_H
#define LATHE_ENGINE_SUPPORT_ANCESTRY_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// MLIR walks, clones and destroys IR by recursion, and overflows the stack at
/// about twice this depth.
constexpr unsigned kMaxDepth = 1500;
llvm::Error tooDeep();
/// Fails unless `op` is within that bound. It gives `visit` the ops inside
/// `op`, in pre-order.
llvm::Error
checkDepth(mlir::Operation *op,
           llvm::function_ref<void(mlir::Operation *)> visit = nullptr);

/// Returns the op that defines `value`, or else the op around its block.
mlir::Operation *ownerOf(mlir::Value value);

/// Returns the outermost op around `op`, and adds the distance to `*depth`.
mlir::Operation *topOf(mlir::Operation *op, unsigned *depth = nullptr);

/// Returns `op` or the closest op around it that is isolated from above or
/// top-level: the smallest thing that can be copied and checked on its own.
mlir::Operation *isolatedScopeOf(mlir::Operation *op);

/// Gives top-level ops a region to be in for as long as it lives. The greedy
/// driver needs one: with a null scope it crashes on the first erasure.
class TemporaryParent {
public:
  explicit TemporaryParent(llvm::ArrayRef<mlir::Operation *> tops);
  TemporaryParent(const TemporaryParent &) = delete;
  ~TemporaryParent();

  mlir::Region *getRegion() { return &module.getBodyRegion(); }

  /// Whether `op` is such a parent, which users must never see.
  static bool is(mlir::Operation *op);

private:
  mlir::ModuleOp module;
};

/// Whether `op` is in no block that users can see.
bool isTopLevel(mlir::Operation *op);

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_ANCESTRY_H
