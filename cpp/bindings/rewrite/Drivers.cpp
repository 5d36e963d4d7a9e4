//===- Drivers.cpp - Calling the drivers from Python ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Drivers.h"

#include "bindings/rewrite/Patterns.h"
#include "bindings/support/Log.h"
#include "bindings/support/PythonHost.h"
#include "engine/support/Text.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;
using namespace nb::literals;

/// Returns the fields of a `mlir_lathe.events.records.Outcome`.
static nb::tuple fieldsOf(Outcome &outcome, nb::handle owner) {
  static const char *const reasons[] = {
      "finished",         "unreported-change", "max-iterations",
      "max-num-rewrites", "rewrite-bound",     "endless-loop",
      "analyzed",         "not-legalized",     "invalid-ir"};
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
  return nb::make_tuple(
      outcome.changed, reasons[static_cast<int>(outcome.stopReason)],
      outcome.iterations, outcome.limit, counts, take(outcome.events),
      take(outcome.changes), take(outcome.trace));
}

nb::object lathe::runJob(ArrayRef<Operation *> ops, nb::handle options,
                         function_ref<llvm::Error(const Job &)> driver) {
  PythonHost host(ops);
  nb::object library = options[0], concluded;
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
      .setUseTopDownTraversal(nb::cast<bool>(fields[2]))
      .enableFolding(nb::cast<bool>(fields[3]))
      .enableConstantCSE(nb::cast<bool>(fields[4]))
      .setStrictness(GreedyRewriteStrictness(nb::cast<int>(fields[5])))
      .setRegionSimplificationLevel(
          GreedySimplifyRegionLevel(nb::cast<int>(fields[6])));
  if (!fields[1].is_none()) {
    options.config.setMaxNumRewrites(nb::cast<int64_t>(fields[1]));
    options.bounded =
        options.config.getMaxNumRewrites() != GreedyRewriteConfig::kNoLimit;
  }
  if (!fields[7].is_none())
    options.config.setScope(fromPython<Region *>(fields[7]));
  return options;
}

static llvm::Error applyOnThreads(Operation *op, const Job &job,
                                  const GreedyOptions &options,
                                  unsigned threads) {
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
  auto conclude = [&](Outcome &outcome, ArrayRef<Operation *> roots) {
    nb::gil_scoped_acquire gil;
    handles::catchUp();
    job.conclude(outcome, roots);
  };
  Job unlocked = job;
  unlocked.conclude = conclude;
  nb::gil_scoped_release released;
  return applyInParallel(op, unlocked, options, threads, [&] {
    nb::gil_scoped_acquire gil;
    job.host.pollSignals();
    return job.host.hasRaised();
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
  m.def(
      "apply_greedily",
      [](nb::handle root, nb::handle options, nb::handle config,
         bool mustConverge, unsigned threads) {
        Operation *op = fromPython<Operation *>(root);
        GreedyOptions greedy = greedyOptions(config);
        greedy.mustConverge = mustConverge;
        return runJob(op, options, [&](const Job &job) {
          return threads > 1 && canSplit(op, job, greedy)
                     ? applyOnThreads(op, job, greedy, threads)
                     : applyGreedily(op, job, greedy);
        });
      },
      "op"_a, "job"_a, "config"_a, "must_converge"_a = true, "threads"_a = 1);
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
