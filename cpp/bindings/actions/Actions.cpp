//===- Actions.cpp - MLIR's actions, for Python ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Factory.h"
#include "bindings/support/Callback.h"
#include "bindings/support/Interop.h"
#include "engine/actions/ActionScope.h"
#include "engine/actions/Census.h"
#include "engine/tools/CallbackPass.h"
#include "engine/trace/Mirror.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm/Support/SaveAndRestore.h"

#include <nanobind/stl/optional.h>

using namespace mlir;
using namespace lathe;

/// Returns the arguments of a listener.
static nb::tuple fieldsOf(const tracing::Action &action) {
  StringRef tag = action.getTag(), name, detail;
  std::string printed;
  llvm::raw_string_ostream os(printed);
  if (tag == UserPatternAction::tag) {
    const auto &pattern = static_cast<const UserPatternAction &>(action);
    name = pattern.name;
    detail = pattern.source;
  } else if (tag == PassExecutionAction::tag) {
    const Pass &pass = static_cast<const PassExecutionAction &>(action).pass;
    name = pass.getArgument();
    if (!name.empty())
      const_cast<Pass &>(pass).printAsTextualPipeline(os);
    detail = printed;
  } else {
    action.print(os);
    name = printed;
    name.consume_front("`apply-pattern pattern: ");
  }
  ArrayRef<IRUnit> units = action.getContextIRUnits();
  Operation *op =
      units.size() == 1 ? dyn_cast<Operation *>(units.front()) : nullptr;
  return nb::make_tuple(text(tag), text(name), text(detail),
                        op ? handleOf(op).releaseObject() : nb::none());
}

/// Returns what `generator` yields next, or null at its end.
static nb::object resume(nb::handle generator) {
  nb::object value = nb::steal(PyIter_Next(generator.ptr()));
  if (!value && PyErr_Occurred())
    throw nb::python_error();
  return value;
}

namespace {

/// Starts a Python generator for each action, and does the work at its `yield`.
/// Python so stays off the stack between a driver and its patterns.
class Listening {
public:
  Listening(nb::handle context, nb::object listener) : listener(listener) {
    scope.emplace().install(
        fromPython<MLIRContext *>(context),
        [this](auto work, auto &action) { handle(work, action); });
  }

  void close() {
    scope.reset();
    if (exception)
      std::rethrow_exception(std::exchange(exception, nullptr));
  }

  /// Whether the listener wants to hear of nothing else for now.
  bool onlyPasses = false;

private:
  void handle(ActionScope::Work work, const tracing::Action &action) {
    StringRef tag = action.getTag();
    // After Ctrl-C the work should end soon, but a conversion needs its probe.
    if (exception && (tag == PassExecutionAction::tag ||
                      (tag == ApplyPatternAction::tag && inGreedyDriver)))
      return;
    if (onlyPasses && tag != PassExecutionAction::tag)
      return work();

    SharedObject generator;
    bool proceeds = true;
    tell([&] {
      generator = share(listener(*fieldsOf(action)));
      proceeds = !resume(*generator).is(Py_False);
    });
    if (proceeds) {
      llvm::SaveAndRestore greedy(inGreedyDriver,
                                  tag == "GreedyPatternRewriteIteration");
      work();
    }
    tell([&] { resume(*generator); });
  }

  /// Not `callPython`, which a driver mutes when it stops.
  void tell(function_ref<void()> body) {
    if (exception)
      return;
    nb::gil_scoped_acquire gil;
    try {
      body();
    } catch (const std::exception &) {
      exception = std::current_exception();
    }
  }

  nb::object listener;
  std::optional<ActionScope> scope;
  /// What the listener raised. It is told nothing after that.
  std::exception_ptr exception;
  bool inGreedyDriver = false;
};

} // namespace

static void bindScope(nb::module_ &m) {
  nb::class_<Listening>(m, "Listening")
      .def(nb::init<nb::handle, nb::object>())
      .def_rw("only_passes", &Listening::onlyPasses)
      .def("close", &Listening::close);
  m.def("may_stop_threads", [](nb::handle context) {
    return fromPython<MLIRContext *>(context)->isMultithreadingEnabled() &&
           !opOfRunningPass();
  });
}

static void bindCensus(nb::module_ &m) {
  m.def("copy_module", [](nb::handle source) {
    auto module = dyn_cast<ModuleOp>(fromPython<Operation *>(source));
    if (!module)
      throwExpected("a module", source);
    return upstream::PyModule::forModule(wrap(module.clone())).releaseObject();
  });
  // `Operation.walk` would turn a Ctrl-C into a RuntimeError.
  m.def("ops_under", [](nb::handle root) {
    Operation *top = fromPython<Operation *>(root);
    // It need not be the IR that a driver is running on.
    HandleCache cache(top);
    nb::list ops;
    top->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ops.append(handleOf(op).releaseObject()); });
    return ops;
  });
  m.def(
      "digest",
      [](nb::handle root, bool locations, bool addresses) {
        Digest digest(fromPython<Operation *>(root), locations, addresses);
        return nb::make_tuple(digest.hash, digest.numOps, digest.isClosed);
      },
      nb::arg("root"), nb::arg("locations"), nb::arg("addresses") = false);
  m.def("address_of", [](nb::handle object) {
    if (tryHandle<upstream::PyValue>(object))
      return uintptr_t(fromPython<Value>(object).getAsOpaquePointer());
    return uintptr_t(fromPython<Operation *>(object));
  });
  nb::class_<Census>(m, "Census")
      .def(
          "__init__",
          [](Census *self, nb::handle root, bool deadCode) {
            new (self) Census(fromPython<Operation *>(root));
            if (deadCode)
              self->markDeadCode();
          },
          nb::arg("root"), nb::arg("dead_code") = false)
      .def("position_of",
           [](const Census &self, uintptr_t op) {
             return self.positionOf(reinterpret_cast<Operation *>(op));
           })
      .def(
          "compare",
          [](const Census &self, const Census &later, uintptr_t matched) {
            Log log;
            self.compareWith(later, reinterpret_cast<Operation *>(matched),
                             log);
            return toPython(std::move(log), self.getContext());
          },
          nb::arg("later"), nb::arg("matched") = 0)
      .def("erased_dead_code", [](const Census &self, const Census &later) {
        nb::list ops;
        for (const OpSketch &op : self.findErasedDeadCode(later))
          ops.append(
              nb::make_tuple(text(op.name.getStringRef()), toPython(op.loc)));
        return ops;
      });
  m.def("fold_or_erase", [](nb::handle op) {
    GreedyRewriteConfig config;
    config.setStrictness(GreedyRewriteStrictness::ExistingOps);
    bool changed = false;
    (void)applyOpPatternsGreedily(fromPython<Operation *>(op),
                                  FrozenRewritePatternSet(), config, &changed);
    return changed;
  });
}

static void bindMirror(nb::module_ &m) {
  struct Unaided {
    Operation *root;
    Log log = {};
    Mirror mirror{root, log, /*unaided=*/true};
  };
  nb::class_<Unaided>(m, "Mirror")
      .def("__init__",
           [](Unaided *self, nb::handle root) {
             new (self) Unaided{fromPython<Operation *>(root)};
           })
      .def("compare",
           [](Unaided &self) { self.mirror.compare(/*doubt=*/true); })
      .def("take_events",
           [](Unaided &self) {
             return toPython(std::exchange(self.log, {}),
                             self.root->getContext());
           })
      .def("lookup", [](Unaided &self, uintptr_t op) {
        return self.mirror.lookup(reinterpret_cast<Operation *>(op));
      });
  m.def("function_around", [](nb::handle op) {
    StringAttr name = functionAround(fromPython<Operation *>(op));
    return text(name ? name.getValue() : "");
  });
}

void lathe::bindActions(nb::module_ &m) {
  bindMirror(m);
  bindScope(m);
  bindCensus(m);
}
