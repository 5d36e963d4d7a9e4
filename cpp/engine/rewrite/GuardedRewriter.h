//===- GuardedRewriter.h - A rewriter that refuses slips ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_GUARDEDREWRITER_H
#define LATHE_ENGINE_REWRITE_GUARDEDREWRITER_H

#include "engine/run/Run.h"

namespace lathe {

/// Told what a guard does to IR that the interpreter's handles may point at.
/// None of this covers nested IR.
class HandleListener {
public:
  virtual void willErase(mlir::Operation *op) = 0;
  /// A conversion has erased this, but frees it only if it commits.
  virtual void suspend(mlir::Operation *op) = 0;
  virtual void suspend(mlir::Block *block) = 0;

protected:
  ~HandleListener() = default;
};

/// What one call of a Python pattern may do to the IR. Each method returns an
/// error, having changed nothing, where MLIR's would assert or corrupt memory.
/// A null `before` means the end of the block or region.
class GuardedRewriter {
public:
  using Error = llvm::Error;

  GuardedRewriter(mlir::RewriterBase &rewriter, mlir::Operation *root,
                  HandleListener &handles);
  GuardedRewriter(const GuardedRewriter &) = delete;
  virtual ~GuardedRewriter();

  /// Inserts an op or a block that is nowhere yet, with all that is in it.
  Error insert(mlir::Operation *op, mlir::Block *block,
               mlir::Operation *before);
  Error insert(mlir::Block *block, mlir::Region *region, mlir::Block *before);

  virtual Error replaceOp(mlir::Operation *op, mlir::ValueRange values);
  virtual Error eraseOp(mlir::Operation *op);
  Error eraseBlock(mlir::Block *block);
  /// Replaces the given uses of `from`, or else all.
  virtual Error
  replaceUses(mlir::Value from, mlir::Value to,
              std::optional<llvm::ArrayRef<mlir::OpOperand *>> uses);

  Error moveOp(mlir::Operation *op, mlir::Block *block,
               mlir::Operation *before);
  Error moveBlock(mlir::Block *block, mlir::Region *region,
                  mlir::Block *before);
  llvm::Expected<mlir::Block *> splitBlock(mlir::Block *block,
                                           mlir::Operation *before);
  virtual Error inlineBlock(mlir::Block *source, mlir::Block *block,
                            mlir::Operation *before,
                            mlir::ValueRange arguments);
  Error inlineRegion(mlir::Region *source, mlir::Region *region,
                     mlir::Block *before);
  Error cloneRegion(mlir::Region *source, mlir::Region *region,
                    mlir::Block *before, mlir::IRMapping &mapping);

  virtual Error startModification(mlir::Operation *op);
  Error finishModification(mlir::Operation *op);
  /// Makes a `change` to `op` that the pattern asked of upstream's bindings.
  virtual Error changeDirectly(mlir::Operation *op,
                               llvm::function_ref<void()> change);

  /// Has the users of `value` checked, since its type was changed.
  virtual void noteRetyped(mlir::Value value);

  /// Asked before an argument is added to a block, or else erased from it.
  virtual Error checkArgumentChange(bool adding) { return Error::success(); }

  /// Records that the pattern declined.
  void decline(llvm::StringRef reason);

  /// Ends the call. If all that the pattern did was to build ops for nothing,
  /// erases them. That is an error, as is declining after a change.
  virtual Error finish();
  /// Whether the driver must be told that the pattern applied.
  bool hasChanged() const { return changed || !created.empty(); }

  /// The outermost op of the IR that is being rewritten.
  mlir::Operation *getTop() const { return top; }
  virtual Error checkUsable(mlir::Value value) const;
  Error checkUsable(mlir::Block *block) const;
  virtual Error checkRemovable(mlir::Operation *op) const;
  /// An op that was never inserted is about to be destroyed.
  void forgetDetached(mlir::Operation *op);
  /// Whether erased IR may still have uses, as in a conversion, which keeps it
  /// until the end.
  virtual bool erasesLazily() const { return false; }

protected:
  /// Whether `op` has been erased lazily.
  virtual bool isErased(mlir::Operation *op) const { return false; }
  virtual Error checkChangeable(mlir::Operation *op) const;
  virtual Error checkRemovable(mlir::Block *block) const;
  virtual Error checkBlocksChangeable(mlir::Operation *parent) const {
    return checkChangeable(parent);
  }
  virtual void changeUnannounced(mlir::Operation *op,
                                 llvm::function_ref<void()> change);

  Error checkReplaceable(mlir::Operation *op, size_t numReplacements,
                         mlir::ValueRange values);
  /// Lets go of `op` and all in it, which must then be erased.
  void willErase(mlir::Operation *op);
  bool isNew(mlir::Operation *op) const;
  bool isBeingModified(mlir::Operation *op) const {
    return llvm::is_contained(modifying, op);
  }
  void noteChange(mlir::Operation *op) { changed |= !created.contains(op); }

  mlir::RewriterBase &rewriter;
  HandleListener &handles;
  /// Null under a driver that is not ours.
  Run *run;
  /// Null once it has been erased.
  mlir::Operation *root;

private:
  /// Whether `op` is part of the IR that is being rewritten.
  bool isInIR(mlir::Operation *op) const;
  void announce(mlir::Operation *op);
  void announce(mlir::Block *block);

  /// Checks that `contents`, an op, a block or a region, can go into `parent`.
  template <typename T>
  Error checkFits(T *contents, mlir::Operation *parent) const;
  template <typename T>
  Error checkNewUses(T *contents) const;
  template <typename T>
  Error checkErasable(T *contents) const;
  template <typename T>
  void release(T *contents);

  mlir::Operation *top;
  mlir::Location rootLoc;
  Touched<mlir::Operation> created;
  llvm::SmallVector<mlir::Operation *, 2> modifying;
  /// Whether anything was done besides building ops.
  bool changed = false;
  bool declined = false;
};

/// Returns the guard that suits the driver behind `rewriter`.
std::unique_ptr<GuardedRewriter> makeGuard(mlir::PatternRewriter &rewriter,
                                           mlir::Operation *root,
                                           HandleListener &handles);

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_GUARDEDREWRITER_H
