//===- Analyses.h - Questions about IR ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_ANALYSES_H
#define LATHE_ENGINE_ANALYSIS_ANALYSES_H

#include "engine/analysis/Changes.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Error.h"

namespace mlir {
class DataFlowSolver;
} // namespace mlir

namespace lathe {

//===----------------------------------------------------------------------===//
// Scopes
//===----------------------------------------------------------------------===//

/// Returns `op` or the op around it that is top-level, or unless `whole` the
/// closest that is isolated from above. It never leaves the op of a running
/// pass, as MLIR's passes may not.
mlir::Operation *scopeOf(mlir::Operation *op, bool whole);
mlir::Operation *scopeOf(mlir::Value value, bool whole);

/// Returns the op that has all uses of `symbol` in it.
llvm::Expected<mlir::Operation *> scopeOfUses(mlir::Operation *symbol);

/// MLIR's analyses take it for granted that their IR is valid and complete.
llvm::Error checkAnalyzable(mlir::Operation *scope);

/// Calls `visit` for the values inside `scope`, in the order of the text.
void walkValues(mlir::Operation *scope,
                llvm::function_ref<void(mlir::Value)> visit);

/// Calls `visit` for each reference to a symbol in the attributes of `op`.
void walkSymbolRefs(mlir::Operation *op,
                    llvm::function_ref<void(mlir::SymbolRefAttr)> visit);

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

// These answer as `DominanceInfo` and `PostDominanceInfo` do when they are new.
// They keep what the reported changes leave valid, so asking after each rewrite
// costs no more than the rewrite.

enum class Direction { Forward, Backward };

/// `Backward` asks about post-dominance.
bool properlyDominates(mlir::Operation *a, mlir::Operation *b,
                       Direction direction);
bool properlyDominates(mlir::Block *a, mlir::Block *b, Direction direction);
bool properlyDominates(mlir::Value value, mlir::Operation *op);

/// Returns MLIR's slice of `root`, with definitions before their uses. It
/// leaves out the ops that `filter` rejects, and what only they lead to.
std::vector<mlir::Operation *>
getSlice(llvm::PointerUnion<mlir::Operation *, mlir::Value> root,
         Direction direction,
         llvm::function_ref<bool(mlir::Operation *)> filter);

bool mayAlias(mlir::Value a, mlir::Value b);

/// Liveness, one value at a time. MLIR's own cannot follow a change.
class LiveValues final : Cache {
public:
  /// Returns the one instance, brought up to date for `scope`.
  static llvm::Expected<LiveValues &> get(mlir::Operation *scope);

  /// The values that are live at the start of one of `blocks`, which are in one
  /// region. They are in the order of the text, and then of their making.
  llvm::SmallVector<mlir::Value> getLiveIn(mlir::BlockRange blocks);
  /// Unlike MLIR's, this looks beyond the region of `op`.
  llvm::Expected<bool> isDeadAfter(mlir::Value value, mlir::Operation *op);

private:
  struct Range {
    size_t position;
    /// All blocks at whose start it is live, and some where it has been.
    llvm::SmallPtrSet<mlir::Block *, 1> blocks;
    /// The user that last showed it to be live, and is likely to again.
    mlir::Operation *witness = nullptr;
  };

  void reset() override;
  void update(mlir::Operation *op, bool placed) override;
  void update(mlir::Block *block) override;
  void forget(mlir::Operation *op) override;
  void forget(mlir::Block *block) override;

  Range &rangeOf(mlir::Value value);
  void extend(mlir::Value value, mlir::Block *block);
  void noteUse(mlir::Value value, mlir::Operation *user);
  void redo(mlir::ValueRange values);
  mlir::Operation *getWitness(mlir::Value value);
  void setWitness(mlir::Value value, mlir::Operation *user);
  bool isLiveIn(mlir::Value value, mlir::BlockRange blocks);

  llvm::DenseMap<mlir::Value, Range> ranges;
  /// The other way round. Only `ranges` knows which of these still exist.
  llvm::DenseMap<mlir::Block *, llvm::SetVector<mlir::Value>> candidates;
  llvm::DenseSet<mlir::Operation *> witnesses;
  size_t numPositions = 0;
};

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

/// Who refers to which name. What a name stands for is left to the caller.
class SymbolUsers final : Cache {
public:
  /// Returns the one instance, brought up to date for `scope`.
  static SymbolUsers &get(mlir::Operation *scope);

  /// Whether an unregistered op with a region may hide some uses.
  bool mayMissUses(mlir::Operation *scope) const;
  /// The ops with a reference that has `name` in it, and that reference as far
  /// as the name.
  std::vector<std::pair<mlir::Operation *, mlir::SymbolRefAttr>>
  getUses(mlir::StringAttr name);
  /// Of the calls that one function makes to one target, each of these returns
  /// just one.
  llvm::SmallVector<mlir::Operation *> getCallsTo(mlir::Operation *function);
  llvm::SmallVector<mlir::Operation *> getCallsIn(mlir::Operation *function);

private:
  /// The caller, and a symbol reference, a function or null.
  using Edge = std::pair<mlir::Operation *, const void *>;

  void reset() override;
  void update(mlir::Operation *op, bool placed) override;
  void forget(mlir::Operation *op) override;
  void notifySilentMoves() override {}
  llvm::SmallVector<mlir::Operation *> pickCalls(llvm::SetVector<Edge> &edges);

  /// The lists are not told of changes. An op in them counts only if it is
  /// still in `known`, and still is what the list says.
  llvm::DenseSet<mlir::Operation *> known, unregistered;
  llvm::DenseMap<mlir::StringAttr, llvm::SetVector<mlir::Operation *>> users;
  llvm::DenseMap<Edge, llvm::SmallVector<mlir::Operation *, 1>> calls;
  /// By the caller, and by the callee or its name.
  llvm::DenseMap<const void *, llvm::SetVector<Edge>> outgoing, incoming;
};

//===----------------------------------------------------------------------===//
// Data flow
//===----------------------------------------------------------------------===//

/// A sparse forward analysis whose states are kept elsewhere, and are known
/// here by their numbers. Once a method has failed, all must.
class ForwardAnalysis {
public:
  using State = uint64_t;
  using States = llvm::SmallVector<State, 4>;

  virtual ~ForwardAnalysis() = default;

  /// No number that has been given will be used again.
  virtual void forgetStates() = 0;
  /// The state of a value about which nothing is known.
  virtual std::optional<State> getEntryState(mlir::Value value) = 0;
  /// Returns `known` if that covers `incoming`. The state of `value` has
  /// changed `numUpdates` times so far.
  virtual std::optional<State> join(mlir::Value value, State known,
                                    State incoming, unsigned numUpdates) {
    return {};
  }
  /// Returns one state for each result.
  virtual std::optional<States> visitOperation(mlir::Operation *op,
                                               const States &operands) = 0;
  /// For an argument that no branch sets, such as an induction variable.
  virtual std::optional<State> visitArgument(mlir::BlockArgument argument,
                                             const States &operands) {
    return {};
  }
};

/// MLIR's solver finds the fixed point. A change then takes the states away
/// from all that depends on it, and a question brings back those that it needs.
/// That is exact from op to op. A state that comes by control flow takes the
/// solver again, which a run affords in proportion to its changes. Until then
/// such a value has its entry state.
class FixedPoint : public Cache {
public:
  using State = ForwardAnalysis::State;

  explicit FixedPoint(ForwardAnalysis &analysis) : analysis(analysis) {}

  /// Returns nothing for a value that no state reaches.
  llvm::Expected<std::optional<State>> lookup(mlir::Value value,
                                              mlir::Operation *scope);

protected:
  /// Runs a solver and gives it to `record`. Only this default needs `join` and
  /// `visitArgument`.
  virtual void solve(mlir::Operation *scope);
  void record(mlir::DataFlowSolver &solver, mlir::Operation *scope,
              llvm::function_ref<std::optional<State>(mlir::Value)> stateOf);

private:
  struct Solution {
    uint64_t size, disturbances;
  };
  /// The values whose states come through calls of one name.
  struct Linked {
    llvm::SmallVector<mlir::Value, 0> arguments, results;
    llvm::SmallVector<mlir::Block *, 1> bodies;
  };

  void reset() override;
  void update(mlir::Operation *op, bool placed) override;
  void update(mlir::Block *block) override;
  void forget(mlir::Operation *op) override;
  void forget(mlir::Block *block) override;
  void notifySilentMoves() override {}

  void touch(mlir::Operation *op);
  void touchRegions(mlir::Operation *op, bool keepInductionVariables);
  void touchCallees(mlir::Operation *op);
  void touchCallers(mlir::Operation *function);
  void enter(mlir::Block *block);
  void propagate();
  bool recompute(mlir::Value value, bool mayApproximate);

  ForwardAnalysis &analysis;
  llvm::DenseMap<mlir::Value, std::optional<State>> states;
  /// Those with an entry state, which no change upstream can make wrong.
  llvm::DenseSet<mlir::Value> givenUp;
  llvm::DenseSet<mlir::Block *> deadBlocks;
  llvm::DenseMap<mlir::Attribute, Linked> links;
  llvm::DenseMap<mlir::Operation *, Solution> solutions;
  /// What `propagate` has yet to do. Only `states` and `deadBlocks` know which
  /// of these still exist.
  llvm::SmallVector<mlir::Value> staleValues;
  llvm::SmallVector<mlir::Block *> enteredBlocks;
  /// How often control flow has been touched, or a value given up.
  uint64_t disturbances = 0;
  /// In values, what the solver may still be given beyond its due for changes.
  int64_t allowance = 0;
};

/// What MLIR's `IntegerRangeAnalysis` finds.
class IntegerRanges final : ForwardAnalysis, FixedPoint {
public:
  IntegerRanges() : FixedPoint(static_cast<ForwardAnalysis &>(*this)) {}

  llvm::Expected<mlir::ConstantIntRanges> getRange(mlir::Value value,
                                                   mlir::Operation *scope);

private:
  using FixedPoint::State;

  std::optional<State> getEntryState(mlir::Value value) override;
  std::optional<States> visitOperation(mlir::Operation *op,
                                       const States &operands) override;
  void solve(mlir::Operation *scope) override;
  void forgetStates() override { ranges = {}; }
  State keep(mlir::IntegerValueRange range);

  std::vector<mlir::IntegerValueRange> ranges;
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_ANALYSES_H
