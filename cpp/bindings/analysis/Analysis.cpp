//===- Analysis.cpp - Questions about IR ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Patches.h"
#include "bindings/support/Callback.h"
#include "engine/analysis/Analyses.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <nanobind/ndarray.h>

using namespace mlir;
using namespace lathe;

static Operation *toOp(nb::handle op) { return fromPython<Operation *>(op); }
static Value toValue(nb::handle value) { return fromPython<Value>(value); }

template <typename T>
using TakesError = decltype(std::declval<T>().takeError());

/// Returns what `question` does, which only reads IR and throws nothing. The IR
/// may be amid a rewrite, and its ops may answer in Python.
template <typename Question>
static auto askAnalysis(Question question) {
  ExceptionTrap trap;
  std::optional<decltype(question())> answer;
  std::optional<std::string> assertion =
      trapAssertions([&] { answer.emplace(question()); });
  // An `llvm::Expected` must be looked at, even if the exception says more.
  if constexpr (llvm::is_detected<TakesError, decltype(question())>::value)
    if (answer && (assertion || trap.hasSprung()))
      llvm::consumeError(answer->takeError());
  if (assertion || trap.hasSprung())
    noteUnknownChange();
  trap.rethrow();
  if (assertion)
    throw UsageError("the IR is too malformed to answer: MLIR asserted `" +
                     *assertion + "`");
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

static nb::list symbolsIn(nb::handle attribute) {
  nb::list found;
  fromPython<Attribute>(attribute).walk<WalkOrder::PreOrder>(
      [&](SymbolRefAttr reference) {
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

static bool dominates(nb::handle a, nb::handle b, bool properly,
                      Direction direction) {
  auto compare = [&](auto *first, auto *second) {
    return (!properly && first == second) || askAnalysis([&] {
             return properlyDominates(first, second, direction);
           });
  };
  if (tryHandle<upstream::PyBlock>(a))
    return compare(fromPython<Block *>(a), fromPython<Block *>(b));
  if (!tryHandle<upstream::PyValue>(a) || direction == Direction::Backward)
    return compare(toOp(a), toOp(b));
  return askAnalysis([&, value = toValue(a), op = toOp(b)] {
    return (!properly && value.getDefiningOp() == op) ||
           properlyDominates(value, op);
  });
}

static nb::list sliceOf(nb::handle root, Direction direction,
                        nb::handle filter) {
  llvm::PointerUnion<Operation *, Value> start;
  if (tryHandle<upstream::PyValue>(root))
    start = toValue(root);
  else
    start = toOp(root);
  return toPythonList(askAnalysis([&] {
    return getSlice(start, direction, [&](Operation *op) {
      bool wanted = filter.is_none();
      if (!wanted)
        (void)callPython(
            op, [&] { wanted = bool(nb::bool_(filter(toPython(op)))); });
      return wanted;
    });
  }));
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

  nb::enum_<Direction>(m, "Direction")
      .value("FORWARD", Direction::Forward)
      .value("BACKWARD", Direction::Backward);
  m.def("dominates", dominates, any, any, nb::arg(), nb::arg());
  m.def("slice", sliceOf, any, nb::arg(), any);

  m.def(
      "may_alias",
      [](nb::handle a, nb::handle b) {
        return askAnalysis(
            [a = toValue(a), b = toValue(b)] { return mayAlias(a, b); });
      },
      any, any);
}

//===----------------------------------------------------------------------===//
// Symbols
//===----------------------------------------------------------------------===//

static nb::object symbolNamed(nb::handle from, nb::handle name) {
  auto ref = dyn_cast<SymbolRefAttr>(fromPython<Attribute>(name));
  if (!ref)
    throwExpected("a name or a symbol reference", name);
  auto lookIn = [](Operation *table, StringAttr part) -> Operation * {
    return table && table->hasTrait<OpTrait::SymbolTable>()
               ? patches::lookupSymbolIn(table, part)
               : nullptr;
  };
  Operation *found = lookIn(SymbolTable::getNearestSymbolTable(toOp(from)),
                            ref.getRootReference());
  for (FlatSymbolRefAttr nested : ref.getNestedReferences())
    found = lookIn(found, nested.getAttr());
  return toPython(found);
}

static nb::object usesOfName(nb::handle handle) {
  Operation *symbol = toOp(handle);
  auto name = symbol->getAttrOfType<StringAttr>("sym_name");
  if (!name)
    throw UsageError(describe(symbol) + " is not a symbol");
  Operation *scope = orThrow(scopeOfUses(symbol));
  SymbolUsers *index = askAnalysis([&] { return &SymbolUsers::get(scope); });
  if (index->mayMissUses(scope))
    return nb::none();
  nb::list uses;
  for (auto [user, ref] : index->getUses(name))
    if (scope->isProperAncestor(user))
      uses.append(nb::make_tuple(toPython(user), toPython(Attribute(ref))));
  return uses;
}

static nb::list callsAt(nb::handle handle, bool incoming) {
  Operation *function = toOp(handle);
  if (!isa<CallableOpInterface>(function))
    throw UsageError(describe(function) + " is not a function");
  Operation *scope = incoming ? orThrow(scopeOfUses(function)) : function;
  SmallVector<Operation *> calls = askAnalysis([&] {
    SymbolUsers &index = SymbolUsers::get(scope);
    return incoming ? index.getCallsTo(function) : index.getCallsIn(function);
  });
  llvm::erase_if(calls,
                 [&](Operation *call) { return !scope->isAncestor(call); });
  return toPythonList(calls);
}

static nb::object callTargetOf(nb::handle op) {
  auto call = dyn_cast<CallOpInterface>(toOp(op));
  if (!call)
    throw UsageError(describe(toOp(op)) + " is not a call");
  auto target = askAnalysis([&] { return call.getCallableForCallee(); });
  if (auto value = dyn_cast_if_present<Value>(target))
    return toPython(value.getDefiningOp());
  return toPython(Attribute(dyn_cast_if_present<SymbolRefAttr>(target)));
}

static void bindSymbols(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("lookup_symbol", symbolNamed, any, any);
  m.def("uses_of_name", usesOfName, any);
  m.def("calls_at", callsAt, any, nb::arg());
  m.def("call_target", callTargetOf, any);
  m.def("is_function",
        [](nb::handle op) { return isa<CallableOpInterface>(toOp(op)); });
}

//===----------------------------------------------------------------------===//
// Analyses of a whole scope
//===----------------------------------------------------------------------===//

static Operation *scopeAround(Value value, bool whole) {
  if (Operation *scope = scopeOf(value, whole))
    return scope;
  throw UsageError("this is in a block that a conversion has replaced");
}

static nb::list liveAt(nb::handle handle, bool atEnd) {
  auto *block = fromPython<Block *>(handle);
  if (!block->getParentOp())
    throw UsageError("this is in a block that a conversion has replaced");
  return toPythonList(
      orThrow(askAnalysis([&]() -> llvm::Expected<SmallVector<Value>> {
        auto live =
            LiveValues::get(scopeOf(block->getParentOp(), /*whole=*/false));
        if (!live)
          return live.takeError();
        return live->getLiveIn(atEnd ? BlockRange(block->getSuccessors())
                                     : BlockRange(block));
      })));
}

static bool isDeadAfter(nb::handle value, nb::handle op) {
  Operation *scope = scopeAround(toValue(value), /*whole=*/false);
  return orThrow(askAnalysis(
      [&, value = toValue(value), op = toOp(op)]() -> llvm::Expected<bool> {
        auto live = LiveValues::get(scope);
        return live ? live->isDeadAfter(value, op) : live.takeError();
      }));
}

static nb::tuple integerRangeOf(nb::handle handle, bool whole) {
  static auto *analyses = new IntegerRanges[2];
  Value value = toValue(handle);
  ConstantIntRanges range =
      orThrow(askAnalysis([&, scope = scopeAround(value, whole)] {
        return analyses[whole].getRange(value, scope);
      }));
  auto decimal = [](const APInt &number, bool isSigned) {
    return llvm::toString(number, 10, isSigned);
  };
  return nb::make_tuple(
      decimal(range.smin(), true), decimal(range.smax(), true),
      decimal(range.umin(), false), decimal(range.umax(), false));
}

namespace {
/// Passes the questions of the analysis on to an object of `analysis.dataflow`.
class PythonAnalysis final : ForwardAnalysis {
public:
  nb::object stateOf(nb::handle states, nb::handle handle, bool whole) {
    Value value = toValue(handle);
    self = states;
    scope = scopeAround(value, whole);
    std::optional<State> state =
        orThrow(askAnalysis([&] { return fixedPoint.lookup(value, scope); }));
    return state ? nb::cast(*state) : nb::none();
  }

private:
  void forgetStates() override {
    (void)callPython(scope, [&] { self.attr("clear")(); });
  }
  std::optional<State> getEntryState(Value value) override {
    return call([&] { return self.attr("entry_state")(toPython(value)); });
  }
  std::optional<State> join(Value value, State known, State incoming,
                            unsigned numUpdates) override {
    return call([&] {
      return self.attr("join")(toPython(value), known, incoming, numUpdates);
    });
  }
  std::optional<State> visitArgument(BlockArgument argument,
                                     const States &operands) override {
    return call([&] {
      return self.attr("visit_argument")(toPython(argument), list(operands));
    });
  }
  std::optional<States> visitOperation(Operation *op,
                                       const States &operands) override {
    States results;
    if (failed(callPython(scope, [&] {
          for (nb::handle state :
               self.attr("visit_operation")(toPython(op), list(operands)))
            results.push_back(nb::cast<State>(state));
        })))
      return std::nullopt;
    return results;
  }

  std::optional<State> call(function_ref<nb::object()> method) {
    std::optional<State> state;
    (void)callPython(scope, [&] { state = nb::cast<State>(method()); });
    return state;
  }
  static nb::list list(const States &states) {
    nb::list result;
    for (State state : states)
      result.append(state);
    return result;
  }

  FixedPoint fixedPoint{*this};
  nb::handle self;
  Operation *scope = nullptr;
};
} // namespace

static void bindScopes(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("live_at", liveAt, any, nb::arg());
  m.def("is_dead_after", isDeadAfter, any, any);
  m.def("integer_range", integerRangeOf, any, nb::arg());
  nb::class_<PythonAnalysis>(m, "FixedPoint")
      .def(nb::init<>())
      .def("lookup", &PythonAnalysis::stateOf, nb::arg(), any, nb::arg());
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
  bindSymbols(m);
  bindScopes(m);
  m.def("storage_of", storageOf, nb::arg().none());
}
