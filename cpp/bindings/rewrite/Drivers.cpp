//===- Drivers.cpp - Calling the drivers from Python ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/support/Callback.h"
#include "bindings/support/Interop.h"
#include "engine/support/Ancestry.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;

/// Returns the fields of a `mlir_lathe.events.records.Outcome`.
static nb::tuple fieldsOf(Outcome &outcome, nb::handle owner) {
  const PatternLibrary &library = *nb::cast<PyLibrary &>(owner).library;
  library.completeCounts(outcome.counts);
  nb::list counts;
  for (auto [pattern, count] : llvm::enumerate(outcome.counts))
    if (count.tried)
      counts.append(nb::make_tuple(identity(library, pattern), count.tried,
                                   count.applied));
  auto take = [&](Log &log) {
    return toPython(std::move(log), library.getContext(), &library, owner);
  };
  return nb::make_tuple(outcome.changed, int(outcome.stopReason),
                        outcome.iterations, outcome.limit, counts,
                        take(outcome.events), take(outcome.changes),
                        take(outcome.trace));
}

nb::object lathe::runJob(ArrayRef<Operation *> ops, nb::handle options,
                         function_ref<llvm::Error(const Job &)> driver) {
  PythonHost host(ops);
  nb::object library = options[0], concluded = nb::none();
  auto conclude = [&](Outcome &outcome, ArrayRef<Operation *> roots) {
    (void)callPython(roots.front()->getLoc(), [&] {
      nb::list handles;
      for (Operation *root : roots)
        handles.append(handleOf(root).releaseObject());
      concluded = options.attr("read")(fieldsOf(outcome, library), handles);
    });
  };
  host.finish(driver({*nb::cast<PyLibrary &>(library).library, host,
                      static_cast<Checks>(nb::cast<int>(options[1])),
                      nb::cast<bool>(options[2]), nb::cast<bool>(options[3]),
                      conclude}));
  return concluded;
}

/// `fields` is what `GreedyConfig` makes of itself, after checking.
static GreedyOptions greedyOptions(nb::handle fields) {
  GreedyOptions options;
  options.config.setMaxIterations(nb::cast<int64_t>(fields[0]))
      .setMaxNumRewrites(nb::cast<int64_t>(fields[1]))
      .setUseTopDownTraversal(nb::cast<bool>(fields[2]))
      .enableFolding(nb::cast<bool>(fields[3]))
      .enableConstantCSE(nb::cast<bool>(fields[4]))
      .setStrictness(GreedyRewriteStrictness(nb::cast<int>(fields[5])))
      .setRegionSimplificationLevel(
          GreedySimplifyRegionLevel(nb::cast<int>(fields[6])));
  options.allowance = nb::cast<int64_t>(fields[8]);
  if (!fields[7].is_none())
    options.config.setScope(fromPython<Region *>(fields[7]));
  return options;
}

//===----------------------------------------------------------------------===//
// For `mlir_lathe.rewrite.threads`
//===----------------------------------------------------------------------===//

namespace {
/// Serves the runs that have given up the GIL, and call no Python.
struct SharedHost final : Host {
  SharedHost() : Host(interrupted) {}
  std::atomic<bool> interrupted = false;
};
} // namespace

/// Returns the ops in `root`, if threads can rewrite the inside of each and
/// leave the ops themselves alone.
static nb::list listIndependentOps(nb::handle root) {
  Operation *top = fromPython<Operation *>(root);
  auto isIsolated = [](Operation &op) {
    return op.hasTrait<OpTrait::IsIsolatedFromAbove>();
  };
  if (!top->getContext()->isMultithreadingEnabled() || !isIsolated(*top) ||
      top->getNumRegions() != 1 || !top->getRegion(0).hasOneBlock())
    return {};
  HandleCache cache(top);
  nb::list ops;
  for (Operation &op : top->getRegion(0).front()) {
    if (!isa<SymbolOpInterface>(op) || op.getNumResults() ||
        (op.getNumRegions() && !isIsolated(op)))
      return {};
    ops.append(handleOf(&op).releaseObject());
  }
  return ops;
}

/// Returns `work()`, which may have threads rewrite the ops in `root`.
static nb::object shareOut(nb::handle root, PyLibrary &patterns, bool verifies,
                           nb::handle work) {
  Operation *op = fromPython<Operation *>(root);
  PythonHost(op).finish(verifies ? Verifier(op->getContext()).admit(op)
                                 : checkDepth(op));
  patterns.library->freeze();
  // Python's handlers of diagnostics, and its handles, need the GIL.
  std::vector<Diagnostic> held;
  llvm::scope_exit deliver([&] {
    handles::catchUp();
    for (Diagnostic &diagnostic : held)
      op->getContext()->getDiagEngine().emit(std::move(diagnostic));
  });
  ScopedDiagnosticHandler hold(op->getContext(), [&](Diagnostic &diagnostic) {
    held.push_back(std::move(diagnostic));
  });
  return work();
}

static nb::object runShare(nb::handle share, nb::handle options,
                           nb::handle config, SharedHost &host,
                           nb::handle areAllDone) {
  SmallVector<Operation *> ops = fromPythonList<Operation *>(share);
  GreedyOptions greedy = greedyOptions(config);
  return runJob(ops, options, [&](const Job &job) {
    auto conclude = [&](Outcome &outcome, ArrayRef<Operation *> roots) {
      nb::gil_scoped_acquire gil;
      job.conclude(outcome, roots);
    };
    Job unlocked{job.patterns, host,      job.checks,
                 job.atomic,   job.trace, conclude};
    nb::gil_scoped_release released;
    return applyToShare(ops, unlocked, greedy, [&](bool converged) {
      nb::gil_scoped_acquire gil;
      bool done = true;
      (void)callPython(ops.front()->getLoc(),
                       [&] { done = areAllDone(converged).is(Py_True); });
      return done;
    });
  });
}

void lathe::bindDrivers(nb::module_ &m) {
  m.def(
      "context_of",
      [](nb::handle op) {
        return toPython(fromPython<Operation *>(op)->getContext());
      },
      nb::arg().none());
  m.def("describe_location", [](nb::handle loc) {
    return text(describe(fromPython<Location>(loc)));
  });
  nb::class_<SharedHost>(m, "SharedHost")
      .def(nb::init<>())
      .def("interrupt", [](SharedHost &self) { self.interrupted = true; });
  m.def("independent_ops", listIndependentOps);
  m.def("share_out", shareOut);
  m.def("apply_to_share", runShare);
  m.def("apply_greedily", [](nb::handle root, nb::handle options,
                             nb::handle config, bool mustConverge) {
    Operation *op = fromPython<Operation *>(root);
    GreedyOptions greedy = greedyOptions(config);
    greedy.mustConverge = mustConverge;
    return runJob(op, options, [&](const Job &job) {
      return applyGreedily(op, job, greedy);
    });
  });
  m.def("apply_to_ops",
        [](nb::handle roots, nb::handle options, nb::handle config) {
          SmallVector<Operation *> ops = fromPythonList<Operation *>(roots);
          return runJob(ops, options, [&](const Job &job) {
            return applyToOps(ops, job, greedyOptions(config));
          });
        });
  m.def("walk_and_apply", [](nb::handle root, nb::handle options) {
    Operation *op = fromPython<Operation *>(root);
    return runJob(op, options,
                  [&](const Job &job) { return walkAndApply(op, job); });
  });
}
