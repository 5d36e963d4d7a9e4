//===- Pipelines.cpp - Running a PassManager without the GIL --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Upstream's `PassManager.run` holds the GIL while it waits for its worker
// threads, so none of them could call Python. Ours lets go of it, and must then
// take it back for each of upstream's callbacks, which assume that it is held.

#include "bindings/support/Interpose.h"
#include "bindings/tools/Tools.h"
#include "mlir-c/Bindings/Python/Interop.h"
#include "mlir/CAPI/Pass.h"
#include "llvm/Support/SaveAndRestore.h"

#include <thread>

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Upstream's diagnostic handlers
//===----------------------------------------------------------------------===//

namespace {

struct AttachedHandler {
  MlirDiagnosticHandler handle;
  void *userData;
  void (*deleteUserData)(void *);
  /// The only thread whose diagnostics the handler gets, if there is one.
  std::optional<std::thread::id> owner;
};

} // namespace

/// Handlers belong to the context. One that a pass attaches, or that collects
/// the errors of a single call such as `op.verify()`, would also get the
/// diagnostics of the passes on other threads.
static MlirDiagnosticHandlerID attachHandler(MlirContext context,
                                             MlirDiagnosticHandler handle,
                                             void *userData,
                                             void (*deleteUserData)(void *)) {
  auto *attached = new AttachedHandler{handle, userData, deleteUserData, {}};
  bool collectsErrors = !deleteUserData;
  if (collectsErrors || opOfRunningPass())
    attached->owner = std::this_thread::get_id();

  auto onDiagnostic = [](MlirDiagnostic diagnostic, void *self) {
    auto *handler = static_cast<AttachedHandler *>(self);
    if (handler->owner && handler->owner != std::this_thread::get_id())
      return mlirLogicalResultFailure();
    nb::gil_scoped_acquire gil;
    return handler->handle(diagnostic, handler->userData);
  };
  auto onDetach = [](void *self) {
    std::unique_ptr<AttachedHandler> handler(
        static_cast<AttachedHandler *>(self));
    if (!handler->deleteUserData)
      return;
    nb::gil_scoped_acquire gil;
    handler->deleteUserData(handler->userData);
  };
  return mlirContextAttachDiagnosticHandler(context, onDiagnostic, attached,
                                            onDetach);
}

//===----------------------------------------------------------------------===//
// Upstream's passes, from `PassManager.add(callable)`
//===----------------------------------------------------------------------===//

/// The passes that take the GIL.
static DenseSet<TypeID> adaptedPasses;

/// Such a pass cannot be nested, so it runs on the thread that will raise this.
static thread_local std::exception_ptr raisedByCallable;

static MlirPass
createExternalPass(MlirTypeID id, MlirStringRef name, MlirStringRef argument,
                   MlirStringRef description, MlirStringRef opName,
                   intptr_t numDialects, MlirDialectHandle *dialects,
                   MlirExternalPassCallbacks callbacks, void *userData) {
  // Upstream has one callback for all its passes.
  static auto *run = callbacks.run;
  callbacks.run = [](MlirOperation op, MlirExternalPass pass, void *callable) {
    nb::gil_scoped_acquire gil;
    try {
      run(op, pass, callable);
    } catch (const std::exception &) {
      raisedByCallable = std::current_exception();
      mlirExternalPassSignalFailure(pass);
    }
  };
  adaptedPasses.insert(unwrap(id));
  return mlirCreateExternalPass(id, name, argument, description, opName,
                                numDialects, dialects, callbacks, userData);
}

/// Whether `pm` was given a callable before this extension was loaded.
static bool needsGIL(PassManager &pm) {
  // The class is hidden and has no RTTI, so it is known by its virtual table.
  auto classOf = [](Pass &pass) { return *reinterpret_cast<void **>(&pass); };
  static void *externalPassClass = [&] {
    MlirStringRef empty = wrap(StringRef(""));
    std::unique_ptr<Pass> sample(
        unwrap(mlirCreateExternalPass(wrap(TypeID::get<void>()), empty, empty,
                                      empty, empty, 0, nullptr, {}, nullptr)));
    return classOf(*sample);
  }();
  return llvm::any_of(pm.getPasses(), [&](Pass &pass) {
    return classOf(pass) == externalPassClass &&
           !adaptedPasses.contains(pass.getTypeID());
  });
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// Runs `pm`. Diagnostics reach the handlers on this thread, with the GIL.
static LogicalResult runUnlocked(PassManager &pm, Operation *op) {
  DiagnosticEngine &engine = op->getContext()->getDiagEngine();
  // A handler runs under the engine's lock. Inside a pass it must not wait for
  // the GIL there: the thread that has the GIL may be waiting for that lock.
  bool postpone = opOfRunningPass();
  std::vector<Diagnostic> postponed;
  LogicalResult result = failure();
  {
    bool forwarding = false;
    ScopedDiagnosticHandler handler(
        op->getContext(),
        [&, caller = std::this_thread::get_id()](Diagnostic &diagnostic) {
          if (std::this_thread::get_id() != caller || forwarding)
            return failure();
          if (postpone) {
            postponed.push_back(std::move(diagnostic));
            return success();
          }
          llvm::SaveAndRestore guard(forwarding, true);
          nb::gil_scoped_acquire gil;
          engine.emit(std::move(diagnostic));
          return success();
        });
    nb::gil_scoped_release release;
    result = pm.run(op);
  }
  for (Diagnostic &diagnostic : postponed)
    engine.emit(std::move(diagnostic));
  return result;
}

static void runPipeline(nb::handle capsule, nb::handle operation) {
  PassManager *pm = unwrap(mlirPythonCapsuleToPassManager(capsule.ptr()));
  if (!pm)
    throw nb::python_error();
  Operation *op = fromPython<Operation *>(operation);
  if (pm->getContext() != op->getContext())
    throw UsageError("the pass manager and the op belong to different "
                     "contexts");

  upstream::PyMlirContext::ErrorCapture capture(
      upstream::PyMlirContext::forContext(wrap(op->getContext())));
  LogicalResult result = needsGIL(*pm) ? pm->run(op) : runUnlocked(*pm, op);
  auto errors = capture.take();
  if (std::exception_ptr raised = std::exchange(raisedByCallable, nullptr))
    std::rethrow_exception(raised);
  // Upstream aborts if Ctrl-C strikes while it makes an `MLIRError`.
  if (PyErr_CheckSignals())
    throw nb::python_error();
  // An error from a folder, say, does not fail the pass that called it.
  if (failed(result) || !errors.empty())
    throw upstream::MLIRError("Failure while executing pass pipeline",
                              std::move(errors));
}

void lathe::populatePipelines(nb::module_ &m) {
  interpose(upstreamSupportLibrary(), "mlirContextAttachDiagnosticHandler",
            reinterpret_cast<void *>(attachHandler));
  interpose(
      PyModule_GetDef(nb::module_::import_("mlir._mlir_libs._mlir").ptr()),
      "mlirCreateExternalPass", reinterpret_cast<void *>(createExternalPass));
  m.def("run_pipeline", runPipeline);
}
