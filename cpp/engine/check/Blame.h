//===- Blame.h - Which step broke an op -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_BLAME_H
#define LATHE_ENGINE_CHECK_BLAME_H

#include "engine/check/TraitCache.h"
#include "engine/run/Run.h"

#include <deque>

namespace lathe {

/// Remembers what each step touched, for a fault that is only found at the end
/// of the run: one of MLIR's patterns, of a conversion, or in a symbol's uses.
class Blame {
public:
  Blame(Run &run, TraitCache &traits) : run(run), traits(traits) {}

  void survey(mlir::Operation *op);
  void beginStep(const Step &step);
  /// The open step has made or changed `op`, or is erasing it.
  void touched(mlir::Operation *op);
  void erased(mlir::Operation *op);

  bool hasSteps() const { return !steps.empty(); }
  Step &lastStep() { return steps.back(); }

  /// The step to blame for a fault in `op`, if there is one.
  std::optional<Step> findCulprit(mlir::Operation *op);

  /// Whether a step made `op` or changed how it uses a symbol.
  bool hasNewSymbolUse(mlir::Operation *op) const {
    return symbolic.lookup(op).author.has_value();
  }
  bool hasNewSymbolUses() const { return anyNewSymbolUse; }

private:
  std::optional<Step> lastStepOnSymbols(mlir::Operation *op);
  std::optional<Step> lastStepNear(mlir::Operation *op);

  /// A symbol, or an op that uses one.
  struct Symbolic {
    /// Covers what must agree between a symbol and its users.
    llvm::hash_code signature = 0;
    mlir::StringAttr name;
    std::optional<Step> author;
  };
  Symbolic describe(mlir::Operation *op);

  Run &run;
  TraitCache &traits;
  std::deque<Step> steps;
  /// The ops may be gone, and are only compared.
  std::deque<std::pair<mlir::Operation *, uint64_t>> touches;
  llvm::DenseMap<mlir::Operation *, Symbolic> symbolic;
  /// The last step that made, changed, renamed or erased a symbol of each name.
  llvm::DenseMap<mlir::StringAttr, std::optional<Step>> lastOnName;
  bool anyNewSymbolUse = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_BLAME_H
