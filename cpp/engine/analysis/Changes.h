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

/// Passes the changes that are known in detail on to the analyses, from any
/// thread.
class ChangeFeed final : public Observer {
public:
  /// A conversion `defers` erasures until it commits.
  explicit ChangeFeed(bool defers = false) : defers(defers) {}

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyOperationModified(mlir::Operation *op) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator position) override;
  void notifyBlockErased(mlir::Block *block) override;
  void endStep(const Step &step) override;
  void notifyRolledBack(uint64_t) override { noteUnknownChange(); }
  void endIteration() override { noteUnknownChange(); }

  bool defers;
};

/// The feed for changes outside runs.
mlir::RewriterBase::Listener &changeListener();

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

/// Gathers the changes in some scopes, for an analysis that looks at them with
/// its next question, when the IR is whole again. Logs are for threads that
/// hold the GIL whenever they take from one or report a change.
class ChangeLog {
public:
  using Part =
      llvm::PointerUnion<mlir::Operation *, mlir::Block *, mlir::Value>;
  struct Changes {
    /// Those that are new or have moved, and the ops in them.
    std::vector<mlir::Block *> blocks;
    std::vector<mlir::Operation *> placed;
    std::vector<mlir::Operation *> modified;
    /// Those that a branch or a call has left.
    std::vector<mlir::Block *> cut;
    /// Whether there is one, or was one that has been erased since.
    bool lostEdge = false;
  };

  /// MLIR's patterns move ops without notice, which some analyses must mind.
  explicit ChangeLog(bool mindsMoves = false) : mindsMoves(mindsMoves) {}
  ChangeLog(const ChangeLog &) = delete;
  ~ChangeLog();

  /// Returns the changes since the last call. If it has missed some, as it has
  /// at first, it returns nothing and forgets its scopes and keys.
  std::optional<Changes> take();
  /// Returns whether `scope` is new to it.
  bool watch(mlir::Operation *scope) { return scopes.insert(scope).second; }

  /// A key stands for a part of a scope, and never for one that later gets the
  /// same address.
  size_t keyOf(Part part);
  /// Returns null once that part has been erased.
  Part find(size_t key) const { return parts.at(key); }

private:
  friend ChangeFeed;
  /// Counts a change, and tells the logs that have not missed one.
  static void tellAll(llvm::function_ref<void(ChangeLog &)> tell);
  bool isInScope(mlir::Operation *op) const;
  void left(mlir::Operation *op, mlir::Block *block);
  void erased(mlir::Operation *op);
  void erased(mlir::Block *block);
  void forget(Part part);

  bool mindsMoves, lostEdge = false;
  /// The last change up to which it has heard everything.
  uint64_t heard = 0;
  llvm::DenseSet<mlir::Operation *> scopes;
  Touched<mlir::Operation> placedOps, modifiedOps;
  Touched<mlir::Block> placedBlocks, cutBlocks;
  llvm::DenseMap<Part, size_t> keys;
  std::vector<Part> parts;
  /// Those whose keys hold for one question only.
  std::vector<Part> fleeting;
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_CHANGES_H
