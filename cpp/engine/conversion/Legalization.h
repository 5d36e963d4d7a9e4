//===- Legalization.h - Which ops are legal, and how each became so -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_LEGALIZATION_H
#define LATHE_ENGINE_CONVERSION_LEGALIZATION_H

#include "engine/run/Run.h"
#include "interpose/Interpose.h"

#include <deque>
#include <functional>

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

namespace lathe {

enum class Legality : uint8_t {
  Legal,
  Illegal,
  /// A predicate said no.
  DynamicallyIllegal,
  /// The target has no rule, or its predicate had no answer.
  Unknown,
};

/// The rules of an `mlir::ConversionTarget`. That class cannot say why an op is
/// not legal without asking its predicates twice, and shows nobody the ops that
/// it knows statically. So the driver gets one that asks this about every op.
class Target {
public:
  struct Rule {
    Legality operator()(mlir::Operation *op) const {
      return predicate ? predicate(op) : fixed;
    }

    Legality fixed = Legality::Unknown;
    /// If it has one, this answers instead.
    std::function<Legality(mlir::Operation *)> predicate = nullptr;
  };

  /// An op's own rule comes before its dialect's, and `unknown` comes last.
  Legality classify(mlir::Operation *op) const {
    const Rule *&rule = resolved[op->getName()];
    if (!rule)
      rule = &ruleFor(op->getName());
    return (*rule)(op);
  }

  /// Whether all in `op` is legal if `op` is.
  bool coversRegions(mlir::Operation *op) const {
    auto rule = recursive.find(op->getName());
    return rule != recursive.end() &&
           llvm::is_contained({Legality::Legal, Legality::Unknown},
                              rule->second(op));
  }

  llvm::DenseMap<mlir::OperationName, Rule> ops;
  llvm::StringMap<Rule> dialects;
  Rule unknown;
  /// For these, unless the rule says no, all in a legal op is legal.
  llvm::DenseMap<mlir::OperationName, Rule> recursive;

private:
  const Rule &ruleFor(mlir::OperationName name) const;

  mutable llvm::DenseMap<mlir::OperationName, const Rule *> resolved;
};

/// Follows the driver's recursion from the outside: from the questions that it
/// asks the target, the patterns that it begins and ends, and the IR that is
/// inserted. So it knows what each rollback frees.
///
/// It records how an op of the input fared if that failed the conversion, or
/// stayed although patterns had applied, or with `keepAll` if it was not legal.
class Legalization {
public:
  enum Result : uint8_t { Applied, Declined, RolledBack, LeftRoot };

  struct Attempt {
    mlir::Operation *root = nullptr;
    /// How much had happened before it.
    size_t numMade = 0, numApplied = 0;
    uint64_t numSteps = 0;
    /// The index in the library, or nothing for a fold.
    std::optional<unsigned> pattern = {};
    Result result = Declined;
    std::string reason = {};
    /// Whether the pattern's own code is running, as opposed to the driver on
    /// what it made, and whether it has done what the driver cannot undo.
    bool running = false, irreversible = false;
    /// The last of the ops that it made about which the driver has asked.
    mlir::Operation *asked = nullptr;
    bool legalized = false;
  };

  /// IR that a pattern or a fold made, and that has not been rolled back.
  struct Made {
    explicit Made(mlir::Block *block) : address(block) {}
    Made(mlir::Operation *op, const std::optional<unsigned> &pattern)
        : address(op), name(op->getName()), pattern(pattern) {}

    const void *address;
    /// Nothing for a block.
    std::optional<mlir::OperationName> name;
    std::optional<unsigned> pattern;
  };

  /// `didDiscard` is told of each op and block that a rollback has freed, while
  /// the conversion goes on.
  Legalization(Run &run, bool keepAll,
               std::function<void(const void *)> didDiscard)
      : run(run), keepAll(keepAll), didDiscard(std::move(didDiscard)) {}

  /// The conversion must last until `finish`.
  void start(ConversionState given) { state.emplace(given); }

  /// The driver is about to ask about `op`, and then has its answer.
  void beginQuery(mlir::Operation *op);
  void endQuery(mlir::Operation *op, Legality legality);
  void inserted(mlir::Operation *op);
  void inserted(mlir::Block *block) { made.emplace_back(block); }
  void beginPattern(mlir::Operation *op);
  /// Says which that is, as it starts to run.
  void setPattern(unsigned pattern);
  void endPattern(bool succeeded);
  /// No more ops will be asked about. If `failed`, all has been rolled back.
  void finish(bool failed);

  /// Returns ` on 'op' at file:line:column` for the op that is being legalized.
  std::string describePlace() const;

  Attempt &current() { return open.back(); }
  /// The innermost attempt whose pattern is running. Folds that the pattern has
  /// asked for may still be open inside it.
  Attempt &getRunning() {
    return *llvm::find_if(llvm::reverse(open),
                          [](const Attempt &each) { return each.running; });
  }
  /// How many ops have been made for the ops of the input that are done.
  size_t getNumMadeOps() const { return numMadeOps; }
  size_t depth() const { return open.size() - 1; }

  llvm::DenseSet<mlir::Operation *> unlegalized;

private:
  void begin();
  void beginFold();
  void end(bool succeeded);
  void closeFolds(mlir::Operation *next);
  void settle();
  void noteFold();
  void closeTop(bool failed);
  void discardFrom(size_t numMade);

  Run &run;
  const bool keepAll;
  std::function<void(const void *)> didDiscard;
  std::optional<ConversionState> state;
  /// The first stands for whatever made the input.
  std::deque<Attempt> open = {Attempt()};
  size_t numMadeOps = 0;
  /// The op of the input that is being legalized, what has happened to it, what
  /// has been made for it, and the patterns that have applied on the way.
  std::optional<OpSketch> top;
  Log events;
  llvm::SmallVector<Made> made;
  llvm::SmallVector<unsigned> applied;
  unsigned numRepeats = 0;
  bool hadSetback = false, stuck = false, endsAgain = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_LEGALIZATION_H
