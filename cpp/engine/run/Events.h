//===- Events.h - What a run saw ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_EVENTS_H
#define LATHE_ENGINE_RUN_EVENTS_H

// Events are plain data and outlive the ops that they describe. The package
// `mlir_lathe.explain` turns them into findings.

#include "mlir/IR/Operation.h"

#include <string>
#include <vector>

namespace lathe {

/// What remains to say about an op once it may be gone.
struct OpSketch {
  explicit OpSketch(mlir::Operation *op)
      : name(op->getName()), loc(op->getLoc()) {}

  mlir::OperationName name;
  mlir::Location loc;
};

enum class StepKind : uint8_t {
  Pattern,
  Fold,
  /// The driver erased ops or blocks.
  DeadCode,
  /// The driver replaced a constant by an equal one.
  Constants,
};

/// One change to the IR, and who made it.
struct Step {
  StepKind kind;
  /// Whether the pattern is the user's, as opposed to one of MLIR's own.
  bool byUser;
  /// The index in the `PatternLibrary`, for `StepKind::Pattern`.
  unsigned pattern;
  /// Steps are numbered from 0 within a run.
  uint64_t index;
  OpSketch root;
};

struct Event {
  /// Selects the wording. The place that records a kind says what the other
  /// fields mean for it.
  llvm::StringRef kind;
  std::optional<Step> step = {};
  std::vector<OpSketch> ops = {};
  std::vector<std::string> details = {};
  uint64_t count = 1;
};

/// A step of a run that may not converge. See `History`.
struct Link {
  Step step;
  /// Equal for steps that do the same thing to ops that look the same.
  uint64_t signature = 0;
  /// Equal after steps that leave all the IR looking the same.
  uint64_t state = 0;
  /// The sum of the magnitudes of the integers on the ops that it touched.
  double weight = 0;
  /// How many ops the run had added, less those erased, after this step.
  int64_t growth = 0;
  /// Whether it reached IR that no earlier step had seen or made.
  bool fresh = false;
  /// Whether it neither inserted nor erased anything.
  bool inPlace = true;
  /// Whether the link before it made or updated this step's root.
  bool feedsOnParent = false;
};

/// A kind of op that a pattern keeps leaving behind, and how many the IR has.
struct AccumulatedOp {
  unsigned pattern;
  mlir::OperationName name;
  uint64_t count;
};

struct Counts {
  uint64_t tried = 0;
  uint64_t applied = 0;
};

/// Why a run stopped. If there are several reasons, the last of these counts.
enum class StopReason : uint8_t {
  /// The driver ran out of work.
  Finished,
  /// It did, but under full checks a change was not reported to it.
  UnreportedChange,
  /// It reached a limit of its config.
  ConfigLimit,
  /// It made far more rewrites than its input has ops.
  RewriteBound,
  /// MLIR's own code went round in a circle.
  EndlessLoop,
  /// An analysis has its answer, and must not commit.
  Analyzed,
  NotLegalized,
  InvalidIR,
  /// The call was wrong.
  Refused,
  /// A callback raised, or Ctrl-C did.
  Raised,
};

struct Outcome {
  bool changed = false;
  StopReason stopReason = StopReason::Finished;
  int64_t iterations = 0;
  /// By index in the `PatternLibrary`.
  std::vector<Counts> counts;
  std::vector<Event> events;
  /// If the run did not converge: how its last steps came about, oldest first.
  std::vector<std::vector<Link>> chains;
  std::vector<AccumulatedOp> accumulated;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_EVENTS_H
