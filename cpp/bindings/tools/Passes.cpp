//===- Passes.cpp - Passes written in Python ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Frame.h"
#include "bindings/support/Callback.h"
#include "engine/analysis/Changes.h"
#include "engine/tools/CallbackPass.h"
#include "mlir-c/Bindings/Python/Interop.h"
#include "mlir/CAPI/Pass.h"

#include <nanobind/stl/tuple.h>

using namespace mlir;
using namespace lathe;

/// MLIR's registry outlives the interpreter, so it knows a pass by its number
/// and holds no Python object.
static nb::object lookUpPass(size_t index) {
  return nb::module_::import_("mlir_lathe.passes.registry")
      .attr("_passes")[nb::int_(index)];
}

static llvm::Error checkOptions(size_t index, const PassOptionValues &values) {
  if (!PyGILState_Check())
    return misuse("a Python pass cannot be made on MLIR's threads");
  try {
    lookUpPass(index).attr("parse_options")(values);
    return llvm::Error::success();
  } catch (const nb::python_error &error) {
    return misuse(nb::str(error.value()).c_str());
  }
}

static LogicalResult runPass(size_t index, Operation *op,
                             const PassOptionValues &values) {
  bool passed = false;
  (void)callPython(op->getLoc(), [&] {
    UnheardChanges heard(/*possible=*/false);
    passed =
        nb::cast<bool>(lookUpPass(index).attr("run")(toPython(op), values));
  });
  return success(passed);
}

using OptionTuple = std::tuple<std::string, std::string, std::string, bool,
                               std::vector<std::string>>;

static void registerPythonPass(size_t index, std::string name,
                               std::string description,
                               std::optional<std::string> opName,
                               const std::vector<OptionTuple> &options) {
  PassDefinition definition{
      std::move(name),
      std::move(description),
      std::move(opName),
      /*options=*/{},
      [=](auto &values) { return checkOptions(index, values); },
      [=](Operation *op, auto &values) { return runPass(index, op, values); }};
  for (const auto &[option, valueName, help, isList, value] : options)
    definition.options.push_back({option, valueName, help, isList, value});
  orThrow(registerCallbackPass(std::move(definition)));
}

/// Upstream's `PassManager.run`, less three ways to abort.
static void runPipeline(nb::handle capsule, nb::handle operation,
                        bool mayUseThreads) {
  PassManager *pm = unwrap(mlirPythonCapsuleToPassManager(capsule.ptr()));
  if (!pm)
    throw nb::python_error();
  Operation *op = fromPython<Operation *>(operation);
  if (pm->getContext() != op->getContext())
    throw UsageError("the pass manager and the op belong to different "
                     "contexts");

  upstream::PyMlirContext::ErrorCapture capture(
      upstream::PyMlirContext::forContext(wrap(op->getContext())));
  ForeignDriver driver(op, "a pass manager", mayUseThreads);
  LogicalResult result = pm->run(op);
  auto errors = capture.take();
  // Upstream aborts if Ctrl-C strikes while it makes an `MLIRError`.
  if (PyErr_CheckSignals())
    throw nb::python_error();
  // An error from a folder, say, does not fail the pass that called it.
  if (failed(result) || !errors.empty())
    throw upstream::MLIRError("Failure while executing pass pipeline",
                              std::move(errors));
}

static void emitDiagnostic(upstream::PyDiagnosticSeverity severity,
                           nb::handle location, const std::string &message) {
  Location loc = fromPython<Location>(location);
  if (severity == upstream::PyDiagnosticSeverity::Error)
    emitError(loc, message);
  else if (severity == upstream::PyDiagnosticSeverity::Warning)
    emitWarning(loc, message);
  else
    emitRemark(loc, message);
}

void lathe::bindPasses(nb::module_ &m) {
  m.def("register_pass", registerPythonPass, nb::arg("index"), nb::arg("name"),
        nb::arg("description"), nb::arg("op_name").none(), nb::arg("options"));
  m.def("run_pipeline", runPipeline);
  m.def("emit_diagnostic", emitDiagnostic);
}
