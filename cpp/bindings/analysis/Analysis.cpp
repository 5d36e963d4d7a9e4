//===- Analysis.cpp - Questions about IR ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Patches.h"
#include "bindings/support/Callback.h"
#include "engine/analysis/Analyses.h"
#include "engine/analysis/Changes.h"
#include "engine/run/Run.h"
#include "engine/support/Ancestry.h"
#include "engine/tools/CallbackPass.h"
#include "interpose/Interpose.h"

#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <nanobind/ndarray.h>

using namespace mlir;
using namespace lathe;

static Operation *toOp(nb::handle op) { return fromPython<Operation *>(op); }
static Value toValue(nb::handle value) { return fromPython<Value>(value); }

/// Returns what `question` does, which only reads IR and throws nothing. The IR
/// may be amid a rewrite, and its ops may answer in Python.
template <typename Question>
static auto askAnalysis(Question question) {
  ExceptionTrap trap;
  std::optional<decltype(question())> answer;
  const char *assertion = trapAssertions([&] { answer.emplace(question()); });
  if (assertion || trap.hasSprung())
    noteUnknownChange();
  trap.rethrow();
  if (assertion)
    throw UsageError("the IR is too malformed to answer: MLIR asserted `" +
                     Twine(assertion) + "`");
  return std::move(*answer);
}

//===----------------------------------------------------------------------===//
// Questions that need no more than a look
//===----------------------------------------------------------------------===//

template <bool (*Predicate)(Operation *)>
static bool holdsFor(nb::handle op) {
  return askAnalysis([op = toOp(op)] { return Predicate(op); });
}

static nb::object effectsOf(nb::handle op) {
  auto effects =
      askAnalysis([op = toOp(op)] { return getEffectsRecursively(op); });
  if (!effects)
    return nb::none();
  nb::list result;
  for (MemoryEffects::EffectInstance &instance : *effects) {
    MemoryEffects::Effect *effect = instance.getEffect();
    const char *kind = isa<MemoryEffects::Read>(effect)       ? "read"
                       : isa<MemoryEffects::Allocate>(effect) ? "allocate"
                       : isa<MemoryEffects::Free>(effect)     ? "free"
                                                              : "write";
    result.append(nb::make_tuple(kind, toPython(instance.getValue()),
                                 toPython(instance.getSymbolRef())));
  }
  return result;
}

static nb::object constantOf(nb::handle value) {
  return toPython(askAnalysis([value = toValue(value)] {
    Attribute found;
    return matchPattern(value, m_Constant(&found)) ? found : nullptr;
  }));
}

static nb::object propertiesOf(nb::handle op) {
  return toPython(
      askAnalysis([op = toOp(op)] { return op->getPropertiesAsAttribute(); }));
}

static nb::list symbolsIn(nb::handle source) {
  nb::list found;
  Attribute attribute = tryHandle<upstream::PyAttribute>(source)
                            ? fromPython<Attribute>(source)
                            : toOp(source)->getAttrDictionary();
  attribute.walk<WalkOrder::PreOrder>([&](SymbolRefAttr reference) {
    found.append(toPython(Attribute(reference)));
    return WalkResult::skip();
  });
  return found;
}

static uint64_t indexWidthAt(nb::handle op) {
  return askAnalysis([op = toOp(op)] {
    return DataLayout::closest(op)
        .getTypeSizeInBits(IndexType::get(op->getContext()))
        .getFixedValue();
  });
}

template <typename Part>
static bool precedes(nb::handle a, nb::handle b, bool post) {
  return askAnalysis([post, a = fromPython<Part>(a), b = fromPython<Part>(b)] {
    return properlyDominates(a, b, post);
  });
}

static bool mayAlias(nb::handle first, nb::handle second) {
  Value a = toValue(first), b = toValue(second);
  return askAnalysis([&] {
    // MLIR asserts on its way through some valid ops, such as `async.execute`.
    bool apart = false;
    trapAssertions([&] { apart = AliasAnalysis(nullptr).alias(a, b).isNo(); });
    return !apart;
  });
}

/// A name need not be valid UTF-8.
static nb::list namesIn(nb::handle reference) {
  nb::list names;
  auto ref = cast<SymbolRefAttr>(fromPython<Attribute>(reference));
  auto add = [&](StringRef s) { names.append(nb::bytes(s.data(), s.size())); };
  add(ref.getRootReference());
  for (FlatSymbolRefAttr nested : ref.getNestedReferences())
    add(nested.getValue());
  return names;
}

static nb::object symbolNamed(nb::handle from, nb::bytes name) {
  Operation *table = SymbolTable::getNearestSymbolTable(toOp(from));
  auto wanted = StringAttr::get(toOp(from)->getContext(),
                                StringRef(name.c_str(), name.size()));
  return toPython(table ? patches::lookupSymbolIn(table, wanted) : nullptr);
}

static nb::object callTargetOf(nb::handle op) {
  auto target = askAnalysis([call = cast<CallOpInterface>(toOp(op))]() mutable {
    return call.getCallableForCallee();
  });
  if (auto value = dyn_cast_if_present<Value>(target))
    return toPython(value.getDefiningOp());
  return toPython(Attribute(dyn_cast_if_present<SymbolRefAttr>(target)));
}

static nb::list inductionVariablesOf(nb::handle op) {
  return toPythonList(askAnalysis([op = toOp(op)] {
    auto loop = dyn_cast<LoopLikeOpInterface>(op);
    SmallVector<Value> none;
    return loop ? loop.getLoopInductionVars().value_or(none) : none;
  }));
}

/// Whether `later` may run after control has left the region of `earlier`, and
/// before it leaves the op around that, which they are both in.
static bool mayRunLater(nb::handle later, nb::handle earlier) {
  return askAnalysis([user = toOp(later), op = toOp(earlier)] {
    auto parent = dyn_cast<RegionBranchOpInterface>(op->getParentOp());
    Region *region = op->getParentRegion();
    if (parent && region->findAncestorOpInRegion(*user))
      return parent.isRepetitiveRegion(region->getRegionNumber());
    return !parent || !insideMutuallyExclusiveRegions(op, user);
  });
}

static void bindLooks(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("is_pure", holdsFor<isPure>, any);
  m.def("is_speculatable", holdsFor<isSpeculatable>, any);
  m.def("is_trivially_dead", holdsFor<isOpTriviallyDead>, any);
  m.def("effects", effectsOf, any);
  m.def("constant_value", constantOf, any);
  m.def("properties_of", propertiesOf, any);
  m.def("symbols_in", symbolsIn, any);
  m.def("index_width", indexWidthAt, any);
  m.def("op_dominates", precedes<Operation *>, any, any, nb::arg());
  m.def("block_dominates", precedes<Block *>, any, any, nb::arg());
  m.def("may_alias", mayAlias, any, any);
  m.def("names_in", namesIn);
  m.def("symbol_named", symbolNamed, any, nb::arg());
  m.def("call_target", callTargetOf);
  m.def("induction_variables", inductionVariablesOf);
  m.def("may_run_later", mayRunLater);
  // Upstream's list of predecessors takes quadratic time.
  m.def("branches_to", [](nb::handle block) {
    return toPythonList(fromPython<Block *>(block)->getUsers());
  });
}

//===----------------------------------------------------------------------===//
// What the analyses in Python stand on
//===----------------------------------------------------------------------===//

template <typename T>
static nb::object converted(nb::handle object) {
  return toPython(fromPython<T>(object));
}

/// Returns `op` or the op around it that is top-level, or unless `whole` the
/// closest that is isolated from above. It never leaves the op of a running
/// pass, as MLIR's passes may not.
static nb::object scopeOf(nb::handle handle, bool whole) {
  Operation *op = toOp(handle);
  while (!isTopLevel(op) && op != opOfRunningPass() &&
         (whole || !op->hasTrait<OpTrait::IsIsolatedFromAbove>()))
    op = op->getParentOp();
  return toPython(op);
}

/// Returns an op outside `scope` that uses one of its values, or None.
static nb::object strayUserOf(nb::handle handle) {
  Operation *scope = toOp(handle), *stray = nullptr;
  auto check = [&](auto &&users) {
    for (Operation *user : users)
      if (!scope->isProperAncestor(user))
        stray = user;
  };
  scope->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      check(argument.getUsers());
    for (Operation &op : *block)
      check(op.getUsers());
  });
  return toPython(stray);
}

/// Calls `work`, which may not change the IR around `op`.
static nb::object callReadOnly(nb::handle op, nb::handle work) {
  ExceptionTrap trap;
  nb::object result;
  (void)callPython(toOp(op), [&] { result = work(); });
  trap.rethrow();
  return result;
}

static nb::object takeChanges(ChangeLog &log) {
  std::optional<ChangeLog::Changes> changes = log.take();
  if (!changes)
    return nb::none();
  return nb::make_tuple(toPythonList(changes->blocks),
                        toPythonList(changes->placed),
                        toPythonList(changes->modified), changes->lostEdge);
}

static size_t keyOf(ChangeLog &log, nb::handle part) {
  if (tryHandle<upstream::PyValue>(part))
    return log.keyOf(toValue(part));
  if (tryHandle<upstream::PyBlock>(part))
    return log.keyOf(fromPython<Block *>(part));
  return log.keyOf(toOp(part));
}

static nb::object findPart(ChangeLog &log, size_t key) {
  ChangeLog::Part part = log.find(key);
  if (auto value = dyn_cast_if_present<Value>(part))
    return toPython(value);
  // A conversion keeps the blocks that it has erased outside all regions.
  if (auto *block = dyn_cast_if_present<Block *>(part))
    return toPython(block->getParent() ? block : nullptr);
  return toPython(dyn_cast_if_present<Operation *>(part));
}

static void bindFollowing(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("as_op", converted<Operation *>, any);
  m.def("as_value", converted<Value>, any);
  m.def("as_block", converted<Block *>, any);
  m.def("scope_of", scopeOf);
  m.def("stray_user", strayUserOf);
  m.def("call_read_only", callReadOnly);
  m.def("is_rewriting", [] { return Run::current() != nullptr; });
  m.def("ends_block", [](nb::handle op) { return !toOp(op)->getNextNode(); });
  nb::class_<ChangeLog>(m, "ChangeLog")
      .def(nb::init<bool>())
      .def("take", takeChanges)
      .def("watch",
           [](ChangeLog &log, nb::handle op) { return log.watch(toOp(op)); })
      .def("key", keyOf)
      .def("find", findPart);
}

//===----------------------------------------------------------------------===//
// Data flow
//===----------------------------------------------------------------------===//

static nb::object objectOf(ForwardAnalysis::State state) {
  return nb::borrow(static_cast<PyObject *>(state));
}

namespace {
/// Passes the solver's questions on to an object of `analysis.dataflow`.
struct PythonAnalysis final : ForwardAnalysis {
  PythonAnalysis(nb::handle self, Operation *scope)
      : self(self), scope(scope) {}

  State getEntryState(Value value) override {
    return call("entry_state", value);
  }
  State join(Value value, State known, State incoming) override {
    return call("join", value, {known, incoming});
  }
  State visitArgument(Value argument, const States &operands) override {
    return call("visit_argument", argument, operands);
  }
  States visitOperation(Operation *op, const States &operands) override {
    States results;
    if (State list = call("visit_operation", op, operands))
      for (nb::handle state : nb::borrow<nb::list>(objectOf(list)))
        results.push_back(state.ptr());
    return results;
  }

  template <typename Subject>
  State call(const char *method, Subject subject, const States &states = {}) {
    LogicalResult called = callPython(scope, [&] {
      nb::list given;
      for (State state : states)
        given.append(objectOf(state));
      kept.push_back(self.attr(method)(toPython(subject), *given));
    });
    return succeeded(called) ? kept.back().ptr() : nullptr;
  }

  nb::handle self;
  Operation *scope;
  std::vector<nb::object> kept;
};
} // namespace

/// Returns the states of the values, and whether each block may run, by key.
template <typename State, typename Convert>
static nb::tuple byKey(const Solution<State> &solution, ChangeLog &log,
                       Convert convert) {
  nb::dict states, blocks;
  for (auto &[value, state] : solution.states)
    states[nb::int_(log.keyOf(value))] = state ? convert(*state) : nb::none();
  for (auto [block, runs] : solution.blocks)
    blocks[nb::int_(log.keyOf(block))] = runs;
  return nb::make_tuple(states, blocks);
}

static void bindDataFlow(nb::module_ &m) {
  using Range = ConstantIntRanges;
  m.def("solve", [](ChangeLog &log, nb::handle scope, nb::handle self) {
    PythonAnalysis analysis(self, toOp(scope));
    return byKey(askAnalysis([&] { return analysis.solve(analysis.scope); }),
                 log, objectOf);
  });
  m.def("solve_ranges", [](ChangeLog &log, nb::handle scope) {
    return byKey(askAnalysis([op = toOp(scope)] { return solveRanges(op); }),
                 log, [](const Range &range) { return nb::cast(range); });
  });
  m.def("infer_ranges", [](nb::handle op, const std::vector<Range> &operands) {
    auto ranges =
        askAnalysis([&, op = toOp(op)] { return inferRanges(op, operands); });
    return std::vector(ranges.begin(), ranges.end());
  });
  m.def("full_range", [](nb::handle value) {
    return IntegerValueRange::getMaxRange(toValue(value)).getValue();
  });
  nb::class_<Range>(m, "Range").def("decimals", [](const Range &range) {
    return nb::make_tuple(llvm::toString(range.smin(), 10, true),
                          llvm::toString(range.smax(), 10, true),
                          llvm::toString(range.umin(), 10, false),
                          llvm::toString(range.umax(), 10, false));
  });
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

/// Returns the bytes of an attribute, which keep it alive, and whether they are
/// one element that stands for all.
static nb::tuple storageOf(nb::handle handle) {
  auto attribute = fromPython<Attribute>(handle);
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute);
  ArrayRef<char> data;
  if (dense) {
    data = dense.getRawData();
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
    const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob)
      throw UsageError("the resource '" + resource.getRawHandle().getKey() +
                       "' has no data; it was elided when the IR was printed");
    data = blob->getData();
  } else {
    throwExpected("a dense or dense_resource attribute of numbers", handle);
  }
  nb::ndarray<nb::numpy, const uint8_t> bytes(data.empty() ? "" : data.data(),
                                              {data.size()}, handle);
  return nb::make_tuple(nb::cast(bytes, nb::rv_policy::reference),
                        dense && dense.isSplat());
}

void lathe::bindAnalysis(nb::module_ &m) {
  bindLooks(m);
  bindFollowing(m);
  bindDataFlow(m);
  m.def("storage_of", storageOf, nb::arg().none());
}
