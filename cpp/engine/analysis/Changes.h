//===- Changes.h - Has the IR changed? ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_CHANGES_H
#define LATHE_ENGINE_ANALYSIS_CHANGES_H

// Analyses follow the changes that they are told of, and start anew after any
// other. All who change IR, or run code that does, must report here.

#include "engine/run/Observer.h"

namespace lathe {

/// Anything may have changed.
void noteUnknownChange();

/// Takes the changes that are known in detail, from any thread.
mlir::RewriterBase::Listener &changeListener();

/// One of MLIR's patterns has run. Those also move ops without notice.
void noteSilentMoves();

/// Says whether the code that this thread runs in its scope, such as a pass of
/// MLIR's, changes IR without reporting. If so, nothing is kept.
class UnheardChanges {
public:
  explicit UnheardChanges(bool possible);
  UnheardChanges(const UnheardChanges &) = delete;
  ~UnheardChanges();

private:
  bool outer;
};

/// Is told what `changeListener` hears. Followers are for threads that hold the
/// GIL whenever they ask one or report a change.
class Follower : public mlir::RewriterBase::Listener {
public:
  Follower() = default;
  Follower(const Follower &) = delete;
  ~Follower() override;

  virtual void notifySilentMoves() { heard = 0; }

  /// The last change up to which it has heard everything.
  uint64_t heard = 0;

protected:
  /// Returns whether it has been told of every change since the last call.
  bool follow();
};

/// What an analysis knows about some scopes. It gathers the changes in those,
/// and looks at them with the next question, when the IR is whole again.
class Cache : public Follower {
protected:
  /// Each question begins with this.
  void catchUp();

  virtual void reset() = 0;
  /// `op` has changed, or if `placed` it is new or has moved.
  virtual void update(mlir::Operation *op, bool placed) = 0;
  /// `block` is new or has moved. Its ops follow.
  virtual void update(mlir::Block *block) {}
  /// These are called at once, before the memory goes.
  virtual void forget(mlir::Operation *op) {}
  virtual void forget(mlir::Block *block) {}

  llvm::DenseSet<mlir::Operation *> scopes;
  /// How many changes there have been in them.
  uint64_t numChanges = 0;

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override;
  void notifyOperationModified(mlir::Operation *op) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *,
                           mlir::Region::iterator) override;
  void notifyBlockErased(mlir::Block *block) override;
  bool countIfInScope(mlir::Operation *op);

  Touched<mlir::Operation> placedOps, modifiedOps;
  Touched<mlir::Block> placedBlocks;
};

/// The ops that have changed in one scope, for an index that is kept elsewhere.
class ChangedOps final : Cache {
public:
  /// Calls `visit` for each since the last call. Returns false if it has missed
  /// some, as it has at first.
  bool take(mlir::Operation *scope,
            llvm::function_ref<void(mlir::Operation *)> visit);

private:
  void reset() override {}
  void update(mlir::Operation *op, bool placed) override;
  void notifySilentMoves() override {}

  llvm::function_ref<void(mlir::Operation *)> visitor;
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_CHANGES_H
