//===- Legalization.h - How each op was legalized -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_LEGALIZATION_H
#define LATHE_ENGINE_CONVERSION_LEGALIZATION_H

#include "engine/conversion/Target.h"
#include "engine/run/Run.h"
#include "engine/support/Patched.h"

#include <deque>

namespace lathe {

struct Attempt;

/// An op that the driver asked about. `mlir_lathe.findings.legalization`
/// describes the fields of this and of `Attempt`.
struct Legalization {
  OpSketch op;
  Legality legality;
  bool legalized;
  std::optional<mlir::OperationName> parent = {};
  bool isTerminator = false;
  std::vector<Attempt> attempts = {};
  uint64_t count = 1;
  /// May be gone, and is only compared.
  mlir::Operation *address = nullptr;
};

struct Attempt {
  enum Result : uint8_t { Applied, Declined, RolledBack, LeftRoot };

  /// The index in the library, or nothing for a fold.
  std::optional<unsigned> pattern = {};
  Result result = Declined;
  std::string reason = {};
  std::optional<uint64_t> step = {};
  std::vector<Legalization> generated = {};
  std::vector<mlir::OperationName> made = {};
};

/// Rebuilds the driver's recursion from the outside: from the questions that it
/// asks the target, the patterns that it begins and ends, and the IR that is
/// inserted. It also knows what each rollback frees.
class LegalizationRecorder {
public:
  /// IR that a pattern or a fold made, and that has not been rolled back.
  struct Made {
    const void *address;
    /// Nothing for a block.
    std::optional<mlir::OperationName> name;
    std::optional<unsigned> pattern;
  };

  /// `didDiscard` is told of each op and block that has been freed.
  LegalizationRecorder(Run &run, bool keepAll,
                       llvm::function_ref<void(const void *)> didDiscard)
      : run(run), keepAll(keepAll), didDiscard(didDiscard) {}

  /// The conversion must last until `finish`.
  void start(ConversionState given) { state.emplace(given); }

  /// The driver is about to ask about `op`, and then has its answer.
  void beginQuery(mlir::Operation *op);
  void endQuery(mlir::Operation *op, Legality legality);
  void inserted(mlir::Operation *op);
  void inserted(mlir::Block *block);
  void beginPattern(mlir::Operation *op);
  /// The attempt of the innermost pattern.
  Attempt &current() { return *open.back().attempt; }
  /// Brackets the pattern's own code, as opposed to legalizing what it made.
  void setRunning(bool running) { open.back().running = running; }
  void endPattern(bool succeeded);
  /// The innermost pattern has done what the driver cannot undo.
  void markIrreversible() { open.back().irreversible = true; }
  /// No more ops will be asked about. If `failed`, all has been rolled back.
  void finish(bool failed);

  /// The driver was cut short, and what it made is lost.
  void abandon() { discardFrom(0); }
  /// Returns ` on 'op' at file:line:column` for the op that is being legalized.
  std::string describePlace() const;

  bool hasChanged() const { return changed; }
  const std::deque<Made> &getMade() const { return made; }
  size_t depth() const { return open.size(); }

  /// With `keepAll`, each op of the input that was not legal.
  std::vector<Legalization> all;
  /// Ops of the input that stayed as they were although patterns had applied.
  /// Similar ones are counted, and not listed.
  std::vector<Legalization> rolledBack;
  /// The op that made the conversion fail.
  std::optional<Legalization> failure;
  llvm::DenseSet<mlir::Operation *> unlegalized;

private:
  struct Open {
    Attempt *attempt;
    Legalization *node;
    size_t numMade, numApplied;
    uint64_t numSteps;
    bool running = false, irreversible = false;
  };

  Legalization *currentNode();
  void begin(Legalization &node);
  void end(bool succeeded);
  void closeFolds(mlir::Operation *next);
  void settle(Legalization *node);
  void noteFold(Legalization &node);
  void closeTop();
  void discardFrom(size_t numMade);

  Run &run;
  const bool keepAll;
  llvm::function_ref<void(const void *)> didDiscard;
  std::optional<ConversionState> state;
  std::optional<Legalization> top;
  llvm::SmallVector<Open> open;
  std::deque<Made> made;
  /// The patterns that have applied to `top` and to what came of it.
  llvm::SmallVector<unsigned> applied;
  unsigned numRepeats = 0;
  bool stuck = false, endsAgain = false, changed = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_LEGALIZATION_H
