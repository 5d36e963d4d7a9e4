//===- Threads.cpp - Letting MLIR's threads call Python -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Upstream's bindings hold the GIL throughout a call such as `PassManager.run`
// or `op.verify()`, and assume that no other thread of MLIR calls Python.

#include "bindings/support/Interpose.h"
#include "bindings/tools/Tools.h"
#include "engine/tools/CallbackPass.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/ThreadPool.h"

#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using namespace lathe;
using llvm::ThreadPoolInterface;
using llvm::ThreadPoolTaskGroup;

//===----------------------------------------------------------------------===//
// Waiting for workers
//===----------------------------------------------------------------------===//

using Wait = void(ThreadPoolInterface *, ThreadPoolTaskGroup &);
static Wait *realWait = nullptr;

static void waitWithoutGIL(ThreadPoolInterface *pool,
                           ThreadPoolTaskGroup &group) {
  std::optional<nb::gil_scoped_release> release;
  if (nb::is_alive() && PyGILState_Check())
    release.emplace();
  realWait(pool, group);
}

/// Whatever MLIR does in parallel, be it running passes, verifying or printing,
/// it waits for through one virtual function. Contexts make their own pools, so
/// we replace that function in the virtual table instead of subclassing.
static void releaseGILWhileWaiting(ThreadPoolInterface &pool) {
  // In the Itanium ABI, a pointer to a virtual function holds its offset in the
  // table, plus one unless the target keeps that flag in the second word.
  void (ThreadPoolInterface::*member)(ThreadPoolTaskGroup &) =
      &ThreadPoolInterface::wait;
  size_t index =
      llvm::bit_cast<std::array<size_t, 2>>(member)[0] / sizeof(Wait *);
  Wait **slot = *reinterpret_cast<Wait ***>(&pool) + index;
  if (*slot == waitWithoutGIL)
    return;

  uintptr_t pageSize = sysconf(_SC_PAGESIZE);
  uintptr_t page = reinterpret_cast<uintptr_t>(slot) & ~(pageSize - 1);
  if (mprotect(reinterpret_cast<void *>(page), pageSize,
               PROT_READ | PROT_WRITE))
    throw std::runtime_error("cannot let MLIR's threads call Python");
  realWait = std::exchange(*slot, waitWithoutGIL);
}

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

void lathe::letWorkersCallPython() {
  // A context makes its pool with LLVM's virtual table, but upstream's bindings
  // have a private copy of that table for `ir.ThreadPool`.
  llvm::DefaultThreadPool ofContext;
  releaseGILWhileWaiting(ofContext);
  upstream::PyThreadPool ofBindings;
  releaseGILWhileWaiting(*unwrap(ofBindings.get()));
  interpose(upstreamSupportLibrary(), "mlirContextAttachDiagnosticHandler",
            reinterpret_cast<void *>(attachHandler));
}
