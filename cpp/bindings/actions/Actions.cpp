//===- Actions.cpp - MLIR's actions, for Python ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/actions/Actions.h"

#include "bindings/patches/Factory.h"
#include "bindings/support/Callback.h"
#include "bindings/support/Outcome.h"
#include "engine/actions/ActionScope.h"
#include "engine/actions/Census.h"
#include "engine/tools/CallbackPass.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm/Support/SaveAndRestore.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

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

static nb::tuple fieldsOf(const OpSketch &op) {
  return nb::make_tuple(text(op.name.getStringRef()), toPython(op.loc));
}

using Casualties = std::vector<std::pair<unsigned, bool>>;

static void bindCensus(nb::module_ &m) {
  m.def("copy_module", [](nb::handle source) {
    auto module = dyn_cast<ModuleOp>(fromPython<Operation *>(source));
    if (!module)
      throwExpected("a module", source);
    return upstream::PyModule::forModule(wrap(module.clone())).releaseObject();
  });
  // `Operation.walk` would turn a Ctrl-C into a RuntimeError.
  m.def("ops_under", [](nb::handle root) {
    nb::list ops;
    fromPython<Operation *>(root)->walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ops.append(handleOf(op).releaseObject()); });
    return ops;
  });
  m.def(
      "digest",
      [](nb::handle root, bool locations) {
        Digest digest(fromPython<Operation *>(root), locations);
        return nb::make_tuple(digest.hash, digest.numOps, digest.isClosed);
      },
      nb::arg("root"), nb::arg("locations"));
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
           [](const Census &self, nb::handle op) {
             return self.positionOf(fromPython<Operation *>(op));
           })
      .def("casualties",
           [](const Census &self, const Census &later) {
             Casualties casualties;
             for (auto [position, isGone] : self.compareWith(later))
               casualties.emplace_back(position, isGone);
             return casualties;
           })
      .def("erased_dead_code", [](const Census &self, const Census &later) {
        nb::list ops;
        for (const OpSketch &op : self.findErasedDeadCode(later))
          ops.append(fieldsOf(op));
        return ops;
      });
  struct Absentees {
    std::unique_ptr<Absence> absence;
  };
  nb::class_<Absentees>(m, "Absence")
      .def("__init__",
           [](Absentees *self, nb::handle root,
              const std::vector<unsigned> &positions) {
             new (self) Absentees{std::make_unique<Absence>(
                 fromPython<Operation *>(root), positions)};
           })
      .def("end", [](Absentees &self) { self.absence.reset(); });
  m.def("replay_folds",
        [](nb::handle copy, const Casualties &given, size_t limit) {
          std::vector<Casualty> casualties;
          for (auto [position, isGone] : given)
            casualties.push_back({position, isGone});
          nb::list steps;
          for (auto [kind, op] :
               replayFolds(fromPython<Operation *>(copy), casualties, limit))
            steps.append(nb::make_tuple(nameOf(kind), fieldsOf(op)));
          return steps;
        });
}

void lathe::bindActions(nb::module_ &m) {
  bindScope(m);
  bindCensus(m);
}
