//===- DataFlow.cpp - Analyses on MLIR's data-flow solver -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/DataFlow.h"

#include "engine/analysis/Scope.h"
#include "engine/support/Text.h"

#include "mlir/Analysis/DataFlow/ConstantPropagationAnalysis.h"
#include "mlir/Analysis/DataFlow/DeadCodeAnalysis.h"
#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::dataflow;
using namespace lathe;

namespace {
/// Tells `DeadCodeAnalysis` which conditions are constant. MLIR's own analysis
/// folds every op, some in place, and a question must not change the IR.
struct LiteralConstants final : SparseConstantPropagation {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LiteralConstants)
  using SparseConstantPropagation::SparseConstantPropagation;

  LogicalResult
  visitOperation(Operation *op,
                 ArrayRef<const Lattice<ConstantValue> *> operands,
                 ArrayRef<Lattice<ConstantValue> *> results) override {
    if (op->hasTrait<OpTrait::ConstantLike>())
      return SparseConstantPropagation::visitOperation(op, operands, results);
    setAllToEntryStates(results);
    return success();
  }
};
} // namespace

/// Calls `found` with each value of `scope` that `Analysis` has a lattice for.
template <typename Analysis, typename LatticeT, typename... Arguments>
static void runSolver(Operation *scope,
                      function_ref<void(Value, const LatticeT &)> found,
                      Arguments &...arguments) {
  DataFlowSolver solver;
  solver.load<DeadCodeAnalysis>();
  solver.load<LiteralConstants>();
  solver.load<Analysis>(arguments...);
  if (failed(solver.initializeAndRun(scope)))
    return;
  walkValues(scope, [&](Value value) {
    if (auto *lattice = solver.lookupState<LatticeT>(value))
      found(value, *lattice);
  });
}

//===----------------------------------------------------------------------===//
// Integer ranges
//===----------------------------------------------------------------------===//

/// Whether MLIR can work out the ranges of the results of `op` without dividing
/// by zero.
static bool hasSafeDivisors(Operation *op) {
  bool safe = true;
  if (auto map = op->getAttrOfType<AffineMapAttr>("map"))
    map.getValue().walkExprs([&](AffineExpr expr) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
      if (!binary || expr.getKind() == AffineExprKind::Add ||
          expr.getKind() == AffineExprKind::Mul)
        return;
      auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
      safe &= divisor && divisor.getValue() > 0;
    });
  return safe;
}

/// MLIR takes it that each loop can give its bounds, and that they are signed.
static bool hasPlainBounds(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  return !loop || (loop.getLoopLowerBounds() && loop.getLoopUpperBounds() &&
                   loop.getLoopSteps() && !op->hasAttr("unsignedCmp"));
}

namespace {
/// MLIR's analysis, which gives up where that would crash, hang or be wrong.
struct RangeAnalysis final : IntegerRangeAnalysis {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RangeAnalysis)
  using IntegerRangeAnalysis::IntegerRangeAnalysis;
  using Range = IntegerValueRangeLattice;

  /// MLIR widens only what is yielded, and would count through a recursive
  /// call one number at a time.
  LogicalResult visitOperation(Operation *op, ArrayRef<const Range *> operands,
                               ArrayRef<Range *> results) override {
    if (++visits[op] <= kMaxVisits && hasSafeDivisors(op))
      return IntegerRangeAnalysis::visitOperation(op, operands, results);
    setAllToEntryStates(results);
    return success();
  }

  void visitNonControlFlowArguments(Operation *op,
                                    const RegionSuccessor &successor,
                                    ArrayRef<Range *> arguments,
                                    unsigned firstIndex) override {
    if (!hasPlainBounds(op))
      return SparseForwardDataFlowAnalysis::visitNonControlFlowArguments(
          op, successor, arguments, firstIndex);
    IntegerRangeAnalysis::visitNonControlFlowArguments(op, successor, arguments,
                                                       firstIndex);
  }

  static constexpr unsigned kMaxVisits = 100;
  DenseMap<Operation *, unsigned> visits;
};
} // namespace

IntegerRanges::IntegerRanges(Operation *scope) {
  runSolver<RangeAnalysis, IntegerValueRangeLattice>(
      scope, [&](Value value, const IntegerValueRangeLattice &lattice) {
        if (!lattice.getValue().isUninitialized())
          ranges.try_emplace(value, lattice.getValue().getValue());
      });
}

llvm::Expected<ConstantIntRanges> IntegerRanges::lookup(Value value) const {
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  if (!width) {
    std::string type;
    llvm::raw_string_ostream(type) << value.getType();
    return misuse("only integers have a range, and this value is of type " +
                  type);
  }
  return ranges.lookup_or(value, ConstantIntRanges::maxRange(width));
}

//===----------------------------------------------------------------------===//
// The user's analyses
//===----------------------------------------------------------------------===//

namespace {
using State = ForwardAnalysis::State;
using States = ForwardAnalysis::States;

struct UserLattice final : AbstractSparseLattice {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UserLattice)
  using AbstractSparseLattice::AbstractSparseLattice;

  ChangeResult join(const AbstractSparseLattice &other) override {
    return join(static_cast<const UserLattice &>(other).state);
  }
  ChangeResult join(std::optional<State> incoming) {
    if (incoming && state && incoming != state)
      incoming = user->join(getAnchor(), *state, *incoming, numUpdates);
    if (!incoming || incoming == state)
      return ChangeResult::NoChange;
    state = incoming;
    ++numUpdates;
    return ChangeResult::Change;
  }
  void print(raw_ostream &os) const override { os << state; }

  ForwardAnalysis *user = nullptr;
  std::optional<State> state;
  unsigned numUpdates = 0;
};

class UserAnalysis final : public SparseForwardDataFlowAnalysis<UserLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UserAnalysis)
  UserAnalysis(DataFlowSolver &solver, ForwardAnalysis &user)
      : SparseForwardDataFlowAnalysis(solver), user(user) {}

private:
  UserLattice *getLatticeElement(Value value) override {
    auto *lattice = getOrCreate<UserLattice>(value);
    lattice->user = &user;
    return lattice;
  }

  void update(UserLattice *lattice, std::optional<State> state) {
    propagateIfChanged(lattice, lattice->join(state));
  }

  void setToEntryState(UserLattice *lattice) override {
    update(lattice, user.getEntryState(lattice->getAnchor()));
  }

  /// Returns the states of the operands of `op`, if all have one. Otherwise the
  /// solver comes back when they do, but in a graph they may be waiting for it.
  std::optional<States> readOperands(Operation *op) {
    States states;
    for (Value operand : op->getOperands()) {
      UserLattice *lattice = getLatticeElement(operand);
      if (!lattice->state && mayBeGraphRegion(*operand.getParentRegion()))
        setToEntryState(lattice);
      if (!lattice->state)
        return std::nullopt;
      states.push_back(*lattice->state);
    }
    return states;
  }

  LogicalResult visitOperation(Operation *op, ArrayRef<const UserLattice *>,
                               ArrayRef<UserLattice *> results) override {
    std::optional<States> states = readOperands(op);
    if (!states)
      return success();
    if (!(states = user.visitOperation(op, *states)))
      return failure();
    for (auto [result, state] : llvm::zip_equal(results, *states))
      update(result, state);
    return success();
  }

  void visitNonControlFlowArguments(Operation *op,
                                    const RegionSuccessor &successor,
                                    ArrayRef<UserLattice *> lattices,
                                    unsigned) override {
    for (UserLattice *lattice : lattices) {
      Value value = lattice->getAnchor();
      if (llvm::is_contained(successor.getSuccessorInputs(), value))
        continue;
      auto argument = dyn_cast<BlockArgument>(value);
      if (!argument) {
        setToEntryState(lattice);
        continue;
      }
      for (Value operand : op->getOperands())
        getLatticeElementFor(getProgramPointBefore(argument.getOwner()),
                             operand);
      if (std::optional<States> operands = readOperands(op))
        update(lattice, user.visitArgument(argument, *operands));
    }
  }

  ForwardAnalysis &user;
};
} // namespace

DenseMap<Value, State> ForwardAnalysis::solve(Operation *scope) {
  DenseMap<Value, State> states;
  runSolver<UserAnalysis, UserLattice>(
      scope,
      [&](Value value, const UserLattice &lattice) {
        if (lattice.state)
          states[value] = *lattice.state;
      },
      *this);
  return states;
}
