//===- History.h - Which step led to which --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_EXPLAIN_HISTORY_H
#define LATHE_ENGINE_EXPLAIN_HISTORY_H

#include "engine/explain/StateHash.h"
#include "engine/run/Run.h"

#include <deque>

namespace lathe {

/// Records the lineage of steps, from which a run that does not converge is
/// explained. It is too slow for the common case, so it sleeps until the driver
/// sees a limit coming.
class History final : public Observer {
public:
  explicit History(Run &run) : run(run) {}

  /// How many rewrites before a limit it should be woken.
  static constexpr uint64_t kLookBack = 1000;

  /// Takes effect at the next step.
  void wake() { awake = true; }

private:
  void beginStep(const Step &step, mlir::Operation *root) override;
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyOperationModified(mlir::Operation *op) override;
  using Observer::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op, mlir::ValueRange) override;
  void notifyOperationErased(mlir::Operation *op) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override;
  void notifyUnreported(mlir::Operation *op) override;
  void endStep(const Step &step) override;
  void finish(Outcome &outcome) override;

  using Index = int64_t;
  static constexpr Index kNone = -1;

  struct Record {
    Link link;
    Index parent = kNone;
  };
  /// Indices of records.
  struct Past {
    Index creator = kNone;
    /// The last step that made the op or updated it on purpose.
    Index author = kNone;
    /// The last step that had anything to do with it.
    Index visitor = kNone;
  };

  Index currentIndex() const { return forgotten + records.size() - 1; }
  /// Returns null for `kNone`, and for a record that is too old to be kept.
  const Record *find(Index index) const {
    return index < forgotten ? nullptr : &records[index - forgotten];
  }
  /// Notes that the open step reached `op` and its operands.
  Past &reach(mlir::Operation *op);
  void setRoot(mlir::Operation *op);
  void describe(mlir::Operation *op);

  Run &run;
  bool awake = false, recording = false, replacing = false;
  std::deque<Record> records;
  Index forgotten = 0;
  llvm::DenseMap<mlir::Operation *, Past> pasts;
  llvm::DenseSet<mlir::Value> seenValues;
  Touched<mlir::Operation> touched;
  StateHash state;
};

} // namespace lathe

#endif // LATHE_ENGINE_EXPLAIN_HISTORY_H
