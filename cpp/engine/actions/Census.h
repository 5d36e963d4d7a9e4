//===- Census.h - Telling what changed, without a listener ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ACTIONS_CENSUS_H
#define LATHE_ENGINE_ACTIONS_CENSUS_H

// MLIR's own passes take no listener, and an action does not say whether it did
// anything. So the IR is compared with what it was.

#include "engine/run/Recorder.h"

namespace lathe {

/// Unlike MLIR's `OperationFingerPrint`, this is equal for copies, unless it is
/// taken `withAddresses`.
struct Digest {
  Digest(mlir::Operation *root, bool withLocations, bool withAddresses);

  uint64_t hash = 0;
  uint64_t numOps = 0;
  /// Whether each value and block that is used is also defined in the root.
  /// Otherwise a copy would hold on to IR that its owner is about to erase.
  bool isClosed = true;
};

/// The ops under a root at one time.
class Census {
public:
  explicit Census(mlir::Operation *root);

  mlir::MLIRContext *getContext() const {
    return entries[0].op.loc.getContext();
  }
  std::optional<unsigned> positionOf(mlir::Operation *op) const;

  /// Logs the changes that a listener would have heard of, as far as they show
  /// in `later`. That must be up to date. `matched` is the root of the step.
  void compareWith(const Census &later, mlir::Operation *matched,
                   Log &log) const;

  /// Notes which ops are dead code, or only used by it. The IR must be valid,
  /// and as it was for the census.
  void markDeadCode();
  /// Returns those of which `later` has no trace: not the op, and nothing else
  /// at its location. Users come before their operands.
  std::vector<OpSketch> findErasedDeadCode(const Census &later) const;

private:
  struct Entry : OpPicture {
    mlir::Operation *next;
    bool isDead = false;
  };

  /// Returns what this knows about an op of another census, or null.
  const Entry *find(const Entry &other) const;

  std::vector<Entry> entries;
  llvm::DenseMap<mlir::Operation *, unsigned> positions;
};

} // namespace lathe

#endif // LATHE_ENGINE_ACTIONS_CENSUS_H
