//===- Census.h - Telling what changed, without a listener ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ACTIONS_CENSUS_H
#define LATHE_ENGINE_ACTIONS_CENSUS_H

// MLIR's own passes take no listener, and an action does not say whether it did
// anything. So the IR is compared with what it was.

#include "engine/run/Events.h"

namespace lathe {

/// Unlike MLIR's `OperationFingerPrint`, this is equal for copies.
struct Digest {
  Digest(mlir::Operation *root, bool withLocations);

  uint64_t hash = 0;
  uint64_t numOps = 0;
  /// Whether each value and block that is used is also defined in the root.
  /// Otherwise a copy would hold on to IR that its owner is about to erase.
  bool isClosed = true;
};

/// An op that is gone or was changed, by its position in a pre-order walk.
struct Casualty {
  unsigned position;
  bool isGone;
};

/// The ops under a root at one time.
class Census {
public:
  explicit Census(mlir::Operation *root);

  std::optional<unsigned> positionOf(mlir::Operation *op) const;

  /// Leaves out an op whose only change is that it follows a replaced operand.
  std::vector<Casualty> compareWith(const Census &later) const;

  /// Notes which ops are dead code, or only used by it. The IR must be valid,
  /// and as it was for the census.
  void markDeadCode();
  /// Returns those of which `later` has no trace: not the op, and nothing else
  /// at its location. Users come before their operands.
  std::vector<OpSketch> findErasedDeadCode(const Census &later) const;

private:
  struct Entry {
    mlir::Operation *address;
    OpSketch op;
    llvm::hash_code hash;
    /// Each with the op that defines it, if any does.
    llvm::SmallVector<std::pair<mlir::Value, mlir::Operation *>, 2> operands;
    bool isDead = false;
  };

  /// Returns what is now known about an op of an earlier census, or null.
  const Entry *find(const Entry &earlier) const;

  std::vector<Entry> entries;
  llvm::DenseMap<mlir::Operation *, unsigned> positions;
};

/// Takes the ops at `positions` out of their blocks while it lives, but for
/// terminators. A conversion lists its ops before it tries a pattern, and never
/// minds one that was away just then.
class Absence {
public:
  Absence(mlir::Operation *root, llvm::ArrayRef<unsigned> positions);
  Absence(const Absence &) = delete;
  ~Absence();

private:
  struct Place {
    mlir::Operation *op;
    mlir::Block *block;
    mlir::Block::iterator next;
  };
  std::vector<Place> places;
};

/// Folds are not actions, so any number can hide between two. This makes at
/// most `limit` of them again, on a copy of the IR as it was before: it gives
/// each casualty to the greedy driver without patterns. Returns the steps.
std::vector<std::pair<StepKind, OpSketch>>
replayFolds(mlir::Operation *copy, llvm::ArrayRef<Casualty> casualties,
            size_t limit);

} // namespace lathe

#endif // LATHE_ENGINE_ACTIONS_CENSUS_H
