//===- Frame.h - The callback that is running -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_FRAME_H
#define LATHE_BINDINGS_PATCHES_FRAME_H

#include "bindings/base/Upstream.h"
#include "engine/analysis/Changes.h"

namespace lathe {

class GuardedRewriter;

/// While it lives, changes that this thread makes through `mlir.ir` to the IR
/// around `anchor` go through `rewriter`. Without a rewriter they are refused,
/// except for updates of `anchor` in place.
class Frame {
public:
  /// `who` begins each error message, as in `pattern 'fuse'`.
  Frame(mlir::Operation *anchor, llvm::StringRef who,
        GuardedRewriter *rewriter = nullptr);
  Frame(const Frame &) = delete;
  ~Frame();

  static Frame *innermost();
  /// Returns the innermost frame for the IR that `op` is in, or null.
  static Frame *around(mlir::Operation *op);

  /// Throws if there is such a frame, since `what` would change the IR under
  /// it.
  static void checkNoneAround(mlir::Operation *op, llvm::StringRef what);

  /// `op` is in no block, and Python owns it.
  static void noteLoose(mlir::Operation *op);
  /// Throws if such an op uses the IR around `op`, for drivers follow uses.
  static void checkNoLooseUser(mlir::Operation *op);
  /// `op` has been inserted somewhere, or destroyed.
  static void forgetLoose(mlir::Operation *op);

  bool isReadOnly() const { return !rewriter; }
  /// Throws if the frame is read-only.
  GuardedRewriter &getRewriter() const;

  /// Throws `error`, if it is one, as a `UsageError` that names the callback.
  void check(llvm::Error error) const;
  /// Fails if an op was detached and then neither inserted nor erased, or if
  /// one that was never inserted uses the IR. MLIR cannot cope with such a
  /// user, so it is destroyed.
  llvm::Error tieLooseEnds();

  /// May be gone if there is a rewriter, and is only compared.
  mlir::Operation *const anchor;
  /// Ops that Python believes it has detached. They stay in place until it
  /// inserts them again, which is then a move.
  llvm::SmallVector<mlir::Operation *, 0> detached;
  /// Ops that were made during the frame and are in no block.
  llvm::SmallVector<mlir::Operation *, 2> loose;

private:
  mlir::Operation *top;
  llvm::StringRef who;
  GuardedRewriter *rewriter;
  Frame *outer;
};

/// Lives while MLIR changes the IR around `op` and tells no listener of ours.
class ForeignDriver {
public:
  /// Throws if a callback is working on that IR. Unless `mayUseThreads`, all
  /// the work stays on this thread, and so may call Python.
  ForeignDriver(mlir::Operation *op, llvm::StringRef what,
                bool mayUseThreads = false);
  ~ForeignDriver();

private:
  UnheardChanges unheard{/*possible=*/true};
  bool wasOneThread;
};

/// Whether this thread has run a driver or a callback.
inline thread_local bool hasEnteredExtension = false;

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_FRAME_H
