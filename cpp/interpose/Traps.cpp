//===- Traps.cpp - Getting out of MLIR's code alive -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "interpose/Interpose.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ThreadPool.h"

#include <csetjmp>
#include <pthread.h>

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Assertions and loops
//===----------------------------------------------------------------------===//

struct lathe::AssertionTrap {
  std::jmp_buf landing;
  /// Tasks on other threads report here too.
  std::atomic<const char *> condition = nullptr;
};

static thread_local AssertionTrap *innermostAssertionTrap = nullptr;

const char *lathe::trapAssertions(function_ref<void()> work) {
  AssertionTrap here;
  llvm::SaveAndRestore active(innermostAssertionTrap, &here);
  if (!setjmp(here.landing))
    work();
  return here.condition;
}

FatalAssertions::FatalAssertions()
    : outer(std::exchange(innermostAssertionTrap, nullptr)) {}
FatalAssertions::~FatalAssertions() { innermostAssertionTrap = outer; }

std::string lathe::describeAssertion(StringRef condition) {
  return "an op is so malformed that its verifier asserted `" +
         condition.str() + "`";
}

#ifdef NDEBUG
void lathe::installAssertionTrap() {}
#else
static void (*realFailAssertion)(const char *, const char *, unsigned,
                                 const char *);

static void failAssertion(const char *condition, const char *file,
                          unsigned line, const char *function) {
  if (!innermostAssertionTrap)
    realFailAssertion(condition, file, line, function);
  innermostAssertionTrap->condition = condition;
  std::longjmp(innermostAssertionTrap->landing, 1);
}

/// The parser, the printer, the pass manager and `op.verify()` call this.
static LogicalResult verifyWithTrap(Operation *op, bool recursively) {
  LogicalResult result = failure();
  if (const char *condition =
          trapAssertions([&] { result = verify(op, recursively); }))
    return emitError(op->getLoc(), describeAssertion(condition));
  return result;
}

void lathe::installAssertionTrap() {
  // Those in MLIR's inline functions are compiled into this extension.
  for (Importer importer : {Importer::Engine, Importer::Self})
    realFailAssertion = redirect(importer, "__assert_fail", failAssertion);
  redirect(Importer::Engine, "_ZN4mlir6verifyEPNS_9OperationEb",
           verifyWithTrap);
}
#endif

void lathe::routeFoldsAndProducers(
    LogicalResult (*fold)(Operation *, SmallVectorImpl<OpFoldResult> &),
    Operation *(*getDefiningOp)(const Value *)) {
  redirect(
      Importer::Engine,
      "_ZN4mlir9Operation4foldERN4llvm15SmallVectorImplINS_12OpFoldResultEEE",
      fold);
  redirect(Importer::Engine, "_ZNK4mlir5Value13getDefiningOpEv", getDefiningOp);
}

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

static thread_local bool oneThread = false;

bool lathe::setOneThread(bool on) { return std::exchange(oneThread, on); }

/// An assertion in `task` counts as one of this thread, which waits for it.
static void enqueue(Pool *pool, Task task, llvm::ThreadPoolTaskGroup *group) {
  Task trapped = [owner = innermostAssertionTrap,
                  task = std::move(task)]() mutable {
    FatalAssertions fatal;
    if (!owner)
      task();
    else if (const char *condition = trapAssertions(task))
      owner->condition = condition;
  };
  forgetLostThreads(pool, /*staysInUse=*/true);
  if (oneThread)
    return trapped();
  pool->Pool::asyncEnqueue(std::move(trapped), group);
}

static void deletePool(Pool *pool) {
  forgetLostThreads(pool, /*staysInUse=*/false);
  pool->Pool::~Pool();
  operator delete(pool);
}

/// Contexts make their own pools, so we change the virtual table instead of
/// subclassing.
void lathe::adaptPoolsLike(llvm::ThreadPoolInterface &example) {
  // In the Itanium ABI, a pointer to a virtual function holds its offset in the
  // table, plus one unless the target keeps that flag in the second word.
  size_t offset = llvm::bit_cast<std::array<size_t, 2>>(
      &llvm::ThreadPoolInterface::asyncEnqueue)[0];
  void **slot = *reinterpret_cast<void ***>(&example) + offset / sizeof(void *);
  overwrite(slot, reinterpret_cast<void *>(enqueue));
  // The destructor is declared next. It has two slots, the second for `delete`.
  overwrite(slot + 2, reinterpret_cast<void *>(deletePool));

  [[maybe_unused]] static int once = pthread_atfork(
      [] { usedPools.mutex.lock(); }, [] { usedPools.mutex.unlock(); },
      [] {
        for (auto &pool : usedPools.inherited)
          pool.second = true;
        usedPools.mutex.unlock();
      });
}
