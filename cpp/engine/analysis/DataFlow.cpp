//===- DataFlow.cpp - Analyses on MLIR's data-flow solver -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"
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
/// MLIR looks through all the symbols of the module at each visit of a call.
template <typename Analysis>
struct WithSymbolTables final : Analysis {
  using Analysis::Analysis;
  using Sparse = AbstractSparseForwardDataFlowAnalysis;
  static TypeID resolveTypeID() { return Analysis::resolveTypeID(); }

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

template <typename Analysis, typename... Arguments>
static std::unique_ptr<DataFlowSolver> runSolver(Operation *scope,
                                                 Arguments &...arguments) {
  auto solver =
      std::make_unique<DataFlowSolver>(DataFlowConfig().setInterprocedural(
          scope->hasTrait<OpTrait::SymbolTable>()));
  solver->load<DeadCodeAnalysis>();
  solver->load<WithSymbolTables<LiteralConstants>>();
  solver->load<WithSymbolTables<Analysis>>(arguments...);
  // What it has found half way need not hold.
  if (failed(solver->initializeAndRun(scope)))
    solver->eraseAllStates();
  return solver;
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

ForwardAnalysis::State IntegerRanges::keep(IntegerValueRange range) {
  ranges.push_back(std::move(range));
  return ranges.size() - 1;
}

void IntegerRanges::solve(Operation *scope) {
  auto solver = runSolver<RangeAnalysis>(scope);
  record(*solver, scope, [&](Value value) {
    auto *lattice = solver->lookupState<IntegerValueRangeLattice>(value);
    return keep(lattice ? lattice->getValue() : IntegerValueRange());
  });
}

std::optional<ForwardAnalysis::State>
IntegerRanges::getEntryState(Value value) {
  return keep(IntegerValueRange::getMaxRange(value));
}

std::optional<ForwardAnalysis::States>
IntegerRanges::visitOperation(Operation *op, const States &operands) {
  auto inferrable = dyn_cast<InferIntRangeInterface>(op);
  if (!inferrable || !hasSafeDivisors(op))
    return llvm::map_to_vector<4>(
        op->getResults(), [&](Value result) { return *getEntryState(result); });
  States results(op->getNumResults(), keep(IntegerValueRange()));
  inferrable.inferResultRangesFromOptional(
      llvm::map_to_vector(operands, [&](State state) { return ranges[state]; }),
      [&](Value value, const IntegerValueRange &range) {
        if (value.getDefiningOp() == op)
          results[cast<OpResult>(value).getResultNumber()] = keep(range);
      });
  return results;
}

llvm::Expected<ConstantIntRanges> IntegerRanges::getRange(Value value,
                                                          Operation *scope) {
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  if (!width) {
    std::string type;
    llvm::raw_string_ostream(type) << value.getType();
    return misuse("only integers have a range, and this value is of type " +
                  type);
  }
  llvm::Expected<std::optional<State>> state = lookup(value, scope);
  if (!state)
    return state.takeError();
  if (!*state || ranges[**state].isUninitialized())
    return ConstantIntRanges::maxRange(width);
  return ranges[**state].getValue();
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

void FixedPoint::solve(Operation *scope) {
  auto solver = runSolver<UserAnalysis>(scope, analysis);
  record(*solver, scope, [&](Value value) {
    auto *lattice = solver->lookupState<UserLattice>(value);
    return lattice ? lattice->state : std::nullopt;
  });
}
