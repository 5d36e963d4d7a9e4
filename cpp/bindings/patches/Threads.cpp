//===- Threads.cpp - Letting MLIR's threads call Python -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Upstream's bindings hold the GIL throughout a call such as `PassManager.run`
// or `op.verify()`, and assume that no other thread of MLIR calls Python.

#include "bindings/patches/Assertions.h"
#include "bindings/patches/Interpose.h"
#include "bindings/patches/Patches.h"
#include "engine/tools/CallbackPass.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/ThreadPool.h"

#include <pthread.h>
#include <thread>

using namespace lathe;
using llvm::ThreadPoolInterface;
using llvm::ThreadPoolTaskGroup;

//===----------------------------------------------------------------------===//
// Thread pools
//===----------------------------------------------------------------------===//

using Pool = llvm::StdThreadPool;
using Task = llvm::unique_function<void()>;

namespace {
/// The pools that have had work, and whether that was before a fork.
struct UsedPools {
  std::mutex mutex;
  llvm::DenseMap<Pool *, bool> inherited;
};
} // namespace
static UsedPools &usedPools = *new UsedPools;

/// The child of a fork has none of a pool's threads, which it would wait for.
static void forgetLostThreads(Pool *pool, bool staysInUse) {
  std::lock_guard lock(usedPools.mutex);
  if (usedPools.inherited.lookup(pool))
    new (pool) Pool(llvm::ThreadPoolStrategy(pool->Strategy));
  if (staysInUse)
    usedPools.inherited[pool] = false;
  else
    usedPools.inherited.erase(pool);
}

static void enqueue(Pool *pool, Task task, ThreadPoolTaskGroup *group) {
  forgetLostThreads(pool, /*staysInUse=*/true);
  pool->Pool::asyncEnqueue(withThisThreadsTrap(std::move(task)), group);
}

static void waitWithoutGIL(Pool *pool, ThreadPoolTaskGroup &group) {
  std::optional<nb::gil_scoped_release> release;
  if (nb::is_alive() && PyGILState_Check())
    release.emplace();
  pool->Pool::wait(group);
}

static void deletePool(Pool *pool) {
  forgetLostThreads(pool, /*staysInUse=*/false);
  pool->Pool::~Pool();
  operator delete(pool);
}

/// In the Itanium ABI, a pointer to a virtual function holds its offset in the
/// table, plus one unless the target keeps that flag in the second word.
template <typename Member>
static size_t slotOf(Member member) {
  return llvm::bit_cast<std::array<size_t, 2>>(member)[0] / sizeof(void *);
}

/// Contexts make their own pools, so we change the virtual table instead of
/// subclassing.
static void patchVirtualTable(ThreadPoolInterface &pool) {
  void **table = *reinterpret_cast<void ***>(&pool);
  void (ThreadPoolInterface::*wait)(ThreadPoolTaskGroup &) =
      &ThreadPoolInterface::wait;
  size_t first = slotOf(&ThreadPoolInterface::asyncEnqueue);
  overwrite(table + first, reinterpret_cast<void *>(enqueue));
  // The destructor is declared next. It has two slots, the second for `delete`.
  overwrite(table + first + 2, reinterpret_cast<void *>(deletePool));
  overwrite(table + slotOf(wait), reinterpret_cast<void *>(waitWithoutGIL));
}

void patches::adaptThreadPools() {
  // A context makes its pool with LLVM's virtual table, but upstream's bindings
  // have a private copy of that table for `ir.ThreadPool`.
  llvm::DefaultThreadPool ofContext;
  patchVirtualTable(ofContext);
  upstream::PyThreadPool ofBindings;
  patchVirtualTable(*unwrap(ofBindings.get()));
  pthread_atfork([] { usedPools.mutex.lock(); },
                 [] { usedPools.mutex.unlock(); },
                 [] {
                   for (auto &pool : usedPools.inherited)
                     pool.second = true;
                   usedPools.mutex.unlock();
                 });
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

void patches::confineDiagnosticHandlers() {
  redirect(Importer::Bindings, "mlirContextAttachDiagnosticHandler",
           attachHandler);
}
