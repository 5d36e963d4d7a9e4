//===- DataFlow.cpp - Analyses on MLIR's data-flow solver -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "mlir/Analysis/DataFlow/ConstantPropagationAnalysis.h"
#include "mlir/Analysis/DataFlow/DeadCodeAnalysis.h"
#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::dataflow;
using namespace lathe;

namespace {
/// MLIR joins all the ways to a point whenever one of them changes. So a point
/// that keeps coming up waits until the solver has nothing else to do, which a
/// reminder finds out by going round its queue.
template <typename Analysis>
struct Patient : Analysis {
  static TypeID resolveTypeID() { return Analysis::resolveTypeID(); }

  /// All analyses of the solver count their visits in `clock`.
  template <typename... Arguments>
  Patient(DataFlowSolver &solver, uint64_t &clock, Arguments &...arguments)
      : Analysis(solver, arguments...), solver(solver), clock(clock) {}

  LogicalResult visit(ProgramPoint *point) override {
    if (point != &reminder) {
      ++clock;
      if (++numVisits[point] <= kPromptVisits)
        return Analysis::visit(point);
      if (waiting.empty())
        solver.enqueue({&reminder, this});
      waiting.insert(point);
    } else if (std::exchange(reminded, clock) != clock) {
      solver.enqueue({&reminder, this});
    } else {
      for (ProgramPoint *next : waiting.takeVector())
        if (failed(Analysis::visit(next)))
          return failure();
    }
    return success();
  }

  static constexpr unsigned kPromptVisits = 4;
  DataFlowSolver &solver;
  uint64_t &clock, reminded = 0;
  DenseMap<ProgramPoint *, unsigned> numVisits;
  SetVector<ProgramPoint *> waiting;
  ProgramPoint reminder;
};

template <typename Analysis>
struct Linear final : Patient<Analysis> {
  using Sparse = AbstractSparseForwardDataFlowAnalysis;
  using Patient<Analysis>::Patient;

  /// MLIR looks through all the symbols of the module at each visit of a call.
  LogicalResult
  visitCallOperation(CallOpInterface call,
                     ArrayRef<const AbstractSparseLattice *>,
                     ArrayRef<AbstractSparseLattice *> results) override {
    ProgramPoint *after = this->getProgramPointAfter(call);
    auto *returns =
        this->template getOrCreateFor<PredecessorState>(after, after);
    auto callee = dyn_cast_if_present<CallableOpInterface>(
        this->getSolverConfig().isInterprocedural()
            ? call.resolveCallableInTable(&symbols)
            : nullptr);
    if (!callee || !callee.getCallableRegion() ||
        !returns->allPredecessorsKnown()) {
      Sparse::setAllToEntryStates(results);
      return success();
    }
    for (Operation *exit : returns->getKnownPredecessors())
      for (auto [value, result] : llvm::zip(exit->getOperands(), results))
        Sparse::join(result, *Sparse::getLatticeElementFor(after, value));
    return success();
  }

  SymbolTableCollection symbols;
};

/// Tells `DeadCodeAnalysis` which conditions are constant. MLIR's own analysis
/// folds every op, some in place, and a question must not change the IR.
struct LiteralConstants : SparseConstantPropagation {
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

/// `read` takes the state out of a `Lattice`.
template <typename Analysis, typename Lattice, typename Read,
          typename... Arguments>
static auto runSolver(Operation *scope, Read read, Arguments &...arguments) {
  DataFlowSolver solver(DataFlowConfig().setInterprocedural(
      scope->hasTrait<OpTrait::SymbolTable>()));
  uint64_t clock = 0;
  solver.load<Patient<DeadCodeAnalysis>>(clock);
  solver.load<Linear<LiteralConstants>>(clock);
  solver.load<Linear<Analysis>>(clock, arguments...);
  // What it has found half way need not hold.
  if (failed(solver.initializeAndRun(scope)))
    solver.eraseAllStates();

  Solution<typename std::invoke_result_t<Read, Lattice &>::value_type> solution;
  auto record = [&](Value value) {
    const Lattice *lattice = solver.lookupState<Lattice>(value);
    solution.states.emplace_back(value,
                                 lattice ? read(*lattice) : std::nullopt);
  };
  scope->walk([&](Block *block) {
    auto *runs =
        solver.lookupState<Executable>(solver.getProgramPointBefore(block));
    solution.blocks.emplace_back(block, runs && runs->isLive());
    llvm::for_each(block->getArguments(), record);
    for (Operation &op : *block)
      llvm::for_each(op.getResults(), record);
  });
  return solution;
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
struct RangeAnalysis : IntegerRangeAnalysis {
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

static std::optional<ConstantIntRanges>
ifKnown(const IntegerValueRange &range) {
  if (range.isUninitialized())
    return std::nullopt;
  return range.getValue();
}

Solution<ConstantIntRanges> lathe::solveRanges(Operation *scope) {
  return runSolver<RangeAnalysis, IntegerValueRangeLattice>(
      scope, [](auto &lattice) { return ifKnown(lattice.getValue()); });
}

SmallVector<std::optional<ConstantIntRanges>>
lathe::inferRanges(Operation *op, ArrayRef<ConstantIntRanges> operands) {
  SmallVector<std::optional<ConstantIntRanges>> results(op->getNumResults());
  auto setRange = [&](Value value, const IntegerValueRange &range) {
    if (value.getDefiningOp() == op)
      results[cast<OpResult>(value).getResultNumber()] = ifKnown(range);
  };
  auto inferrable = dyn_cast<InferIntRangeInterface>(op);
  if (inferrable && hasSafeDivisors(op))
    inferrable.inferResultRangesFromOptional(
        llvm::to_vector_of<IntegerValueRange>(operands), setRange);
  else
    for (Value result : op->getResults())
      setRange(result, IntegerValueRange::getMaxRange(result));
  return results;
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
  ChangeResult join(State incoming) {
    if (incoming && state && incoming != state)
      incoming = user->join(getAnchor(), state, incoming);
    if (!incoming || incoming == state)
      return ChangeResult::NoChange;
    state = incoming;
    return ChangeResult::Change;
  }
  void print(raw_ostream &os) const override { os << state; }

  ForwardAnalysis *user = nullptr;
  State state = nullptr;
};

class UserAnalysis : public SparseForwardDataFlowAnalysis<UserLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UserAnalysis)
  UserAnalysis(DataFlowSolver &solver, ForwardAnalysis &user)
      : SparseForwardDataFlowAnalysis(solver), user(user) {}

protected:
  UserLattice *getLatticeElement(Value value) override {
    auto *lattice = getOrCreate<UserLattice>(value);
    lattice->user = &user;
    return lattice;
  }

  void update(UserLattice *lattice, State state) {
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
      states.push_back(lattice->state);
    }
    return states;
  }

  LogicalResult visitOperation(Operation *op, ArrayRef<const UserLattice *>,
                               ArrayRef<UserLattice *> results) override {
    std::optional<States> states = readOperands(op);
    if (!states)
      return success();
    states = user.visitOperation(op, *states);
    if (states->empty())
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

Solution<State> ForwardAnalysis::solve(Operation *scope) {
  auto read = [](const UserLattice &lattice) {
    return lattice.state ? std::optional(lattice.state) : std::nullopt;
  };
  return runSolver<UserAnalysis, UserLattice>(scope, read, *this);
}
