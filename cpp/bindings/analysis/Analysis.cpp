//===- Analysis.cpp - Questions about IR ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Callback.h"
#include "engine/analysis/Changes.h"
#include "engine/analysis/DataFlow.h"
#include "engine/analysis/Scope.h"
#include "engine/analysis/Structure.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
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
  std::optional<std::string> assertion =
      trapAssertions([&] { answer.emplace(question()); });
  if constexpr (std::is_constructible_v<bool, decltype(*answer)>)
    if (answer)
      (void)bool(*answer); // An `llvm::Expected` must be looked at.
  if (assertion)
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
  m.def(
      "lookup_symbol",
      [](nb::handle op, nb::handle name) {
        auto symbol = dyn_cast<SymbolRefAttr>(fromPython<Attribute>(name));
        if (!symbol)
          throwExpected("a name or a symbol reference", name);
        return toPython(askAnalysis([&, op = toOp(op)] {
          return SymbolTable::lookupNearestSymbolFrom(op, symbol);
        }));
      },
      any, any);
  m.def(
      "symbol_uses",
      [](nb::handle handle) -> nb::object {
        Operation *symbol = toOp(handle);
        if (!symbol->getAttrOfType<StringAttr>("sym_name"))
          throw UsageError(describe(symbol) + " is not a symbol");
        auto uses = askAnalysis([&, scope = orThrow(scopeOfUses(symbol))] {
          return SymbolTable::getSymbolUses(symbol, scope);
        });
        if (!uses)
          return nb::none();
        llvm::SetVector<Operation *> users;
        for (const SymbolTable::SymbolUse &use : *uses)
          users.insert(use.getUser());
        return toPythonList(users);
      },
      any);
  m.def(
      "callee",
      [](nb::handle call) {
        return toPython(orThrow(
            askAnalysis([call = toOp(call)] { return getCallee(call); })));
      },
      any);
}

//===----------------------------------------------------------------------===//
// Analyses of a whole scope, which Python keeps for one version of the IR
//===----------------------------------------------------------------------===//

namespace {
/// An op that no handle keeps alive.
struct Scope {
  static Scope of(Operation *op) {
    if (!op)
      throw UsageError("this is in a block that a conversion has replaced");
    return {op};
  }

  template <typename Analyze>
  auto analyze(Analyze analyze) const {
    ExceptionTrap trap;
    llvm::Error error = checkAnalyzable(op);
    if (trap.hasSprung())
      llvm::consumeError(std::move(error));
    trap.rethrow();
    orThrow(std::move(error));
    return askAnalysis(analyze);
  }

  Operation *op;
};

/// Passes the solver's questions on to an object of `analysis.dataflow`.
class PythonAnalysis final : public ForwardAnalysis {
public:
  PythonAnalysis(nb::handle self, Operation *scope)
      : self(self), scope(scope) {}

private:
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

  nb::handle self;
  Operation *scope;
};

struct FixedPoint {
  DenseMap<Value, ForwardAnalysis::State> states;
};
} // namespace

template <typename Analysis>
static nb::class_<Analysis> bindScoped(nb::module_ &m, const char *name) {
  return nb::class_<Analysis>(m, name).def(
      "__init__", [](Analysis *self, const Scope &scope) {
        new (self) Analysis(scope.analyze([&] { return Analysis(scope.op); }));
      });
}

static std::string toDecimal(const APInt &number, bool isSigned) {
  return llvm::toString(number, 10, isSigned);
}

static void bindScopes(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("ir_version", getIRVersion);
  nb::class_<Scope>(m, "Scope")
      .def_static(
          "of_value",
          [](nb::handle value, bool whole) {
            return Scope::of(scopeOf(toValue(value), whole));
          },
          any, nb::arg())
      .def_static(
          "of_block",
          [](nb::handle block) {
            Scope parent = Scope::of(fromPython<Block *>(block)->getParentOp());
            return Scope{scopeOf(parent.op, /*whole=*/false)};
          },
          any)
      .def_static(
          "of_uses",
          [](nb::handle op) { return Scope{orThrow(scopeOfUses(toOp(op)))}; },
          any)
      .def_static(
          "of_op",
          [](nb::handle op) {
            return Scope{scopeOf(toOp(op), /*whole=*/false)};
          },
          any)
      .def_prop_ro("address", [](const Scope &self) {
        return reinterpret_cast<uintptr_t>(self.op);
      });

  bindScoped<LiveValues>(m, "LiveValues")
      .def("live_in",
           [](const LiveValues &self, nb::handle block) {
             return toPythonList(self.getLiveIn(fromPython<Block *>(block)));
           })
      .def("live_out",
           [](const LiveValues &self, nb::handle block) {
             return toPythonList(self.getLiveOut(fromPython<Block *>(block)));
           })
      .def(
          "is_dead_after",
          [](const LiveValues &self, nb::handle value, nb::handle op) {
            return orThrow(
                askAnalysis([&, value = toValue(value), op = toOp(op)] {
                  return self.isDeadAfter(value, op);
                }));
          },
          any, any);

  bindScoped<Calls>(m, "Calls")
      .def("edges",
           [](const Calls &self, nb::handle function, bool incoming) {
             auto edges = self.getEdges(toOp(function));
             orThrow(edges.takeError());
             return toPythonList(incoming ? edges->callers : edges->callees);
           })
      .def("components", [](const Calls &self) {
        nb::list components;
        for (ArrayRef<Operation *> members : self.components)
          components.append(toPythonList(members));
        return components;
      });

  bindScoped<IntegerRanges>(m, "IntegerRanges")
      .def("lookup", [](const IntegerRanges &self, nb::handle value) {
        ConstantIntRanges range = orThrow(self.lookup(toValue(value)));
        return nb::make_tuple(
            toDecimal(range.smin(), true), toDecimal(range.smax(), true),
            toDecimal(range.umin(), false), toDecimal(range.umax(), false));
      });

  nb::class_<FixedPoint>(m, "FixedPoint")
      .def("__init__",
           [](FixedPoint *self, const Scope &scope, nb::handle analysis) {
             new (self) FixedPoint{scope.analyze([&] {
               return PythonAnalysis(analysis, scope.op).solve(scope.op);
             })};
           })
      .def("lookup", [](const FixedPoint &self, nb::handle value) {
        auto found = self.states.find(toValue(value));
        return found == self.states.end() ? nb::none()
                                          : nb::cast(found->second);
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
  bindScopes(m);
  m.def("storage_of", storageOf, nb::arg().none());
}
