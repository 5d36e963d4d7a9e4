//===- Provenance.h - Which pattern gave which value ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_PROVENANCE_H
#define LATHE_ENGINE_CONVERSION_PROVENANCE_H

#include "engine/run/Run.h"

#include <deque>

namespace lathe {

/// A conversion's faults only show once it has committed, and then in the user
/// of a value. This remembers enough to find the pattern behind that value.
/// The ops and values that it keeps may be gone, and are only compared.
class Provenance final : public Observer {
public:
  /// `isBridge` says whether an op is a cast of the driver or stands for one.
  Provenance(Run &run, std::function<bool(mlir::Operation *)> isBridge)
      : run(run), isBridge(std::move(isBridge)) {}

  /// A pattern is about to run, and then has returned.
  void beginPattern(const Step &step);
  void endPattern() { running = false; }
  /// It made or moved `op`, or it replaced or erased it.
  void placed(mlir::Operation *op, bool isNew);
  void replaced(mlir::Operation *op);

  /// The commit puts `values` in the place of `op`, and then erases it.
  void commitReplacement(mlir::Operation *op, mlir::ValueRange values);
  void commitErasure(mlir::Operation *op, mlir::Operation *next) {
    erasures.emplace_back(op, next);
  }

  /// The step that made `op`.
  std::optional<Step> makerOf(mlir::Operation *op) const;
  /// The step that replaced or erased the op for which `value` now stands.
  std::optional<Step> replacerOf(mlir::Value value) const;

private:
  struct Record {
    Step step;
    llvm::SmallVector<mlir::Operation *, 2> made = {};
    llvm::SmallVector<mlir::Operation *, 0> moved = {};
    llvm::SmallVector<std::pair<mlir::Operation *, OpSketch>, 1> replaced = {};
  };

  void notifyRolledBack(uint64_t firstStep) override;
  /// Rewrites the checker's `dominance` event, so it must be told after that.
  void finish(Outcome &outcome) override;

  const Record *findMaker(mlir::Operation *op) const;
  Event explain(mlir::OpOperand &use) const;

  Run &run;
  std::function<bool(mlir::Operation *)> isBridge;
  bool running = false;
  std::deque<Record> records;
  std::vector<std::pair<mlir::Operation *, mlir::Value>> replacements;
  /// In order, each erased op and the one that then followed it.
  std::vector<std::pair<mlir::Operation *, mlir::Operation *>> erasures;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_PROVENANCE_H
