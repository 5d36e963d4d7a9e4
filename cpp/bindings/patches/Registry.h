//===- Registry.h - Which handles point into which memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_REGISTRY_H
#define LATHE_BINDINGS_PATCHES_REGISTRY_H

// Upstream makes a new Python object each time that it hands out an op, a value
// or a block, and never tells one that its IR is gone. We see each handle being
// allocated and freed, and each piece of memory that MLIR frees. So a handle
// expires with the allocation that it points into, whoever erases the IR.
//
// An expired handle points at a placeholder. Only this folder uses this file.

#include "bindings/base/Upstream.h"
#include "engine/run/Observer.h"

#include <atomic>
#include <mutex>

namespace lathe::handles {

enum Target { kOp, kValue, kBlock, kRegion, kUse, kNumTargets };

/// How to treat the instances of one of upstream's classes.
struct Kind {
  Target target;
  /// Returns the field that points at the IR.
  const void **(*pointer)(PyObject *);
  /// Returns the field with the op around the block, if that can change.
  upstream::PyOperationRef *(*owner)(PyObject *) = nullptr;
  /// Iterators change what they point at.
  bool isIterator = false;
};

struct Handle {
  PyObject *object;
  const Kind *kind;

  const void *&pointer() const { return *kind->pointer(object); }
  upstream::PyOperation *asOperation() const {
    return kind->target == kOp && !kind->isIterator
               ? nb::inst_ptr<upstream::PyOperation>(object)
               : nullptr;
  }
};

/// What a handle has in common with its equals, for as long as it lives.
struct Identity {
  /// Where the IR was first seen.
  uintptr_t address;
  /// Tells apart what has had that address in turn.
  uint64_t serial;
};

/// MLIR frees IR on any thread and without the GIL, so this has its own lock.
/// Nothing may call `operator delete` or Python under it.
class Registry {
public:
  void add(Handle handle);
  void remove(PyObject *object);

  /// MLIR is about to free `memory`. Returns whether it may.
  bool release(const void *memory) {
    return !mayHold(memory) || expire(memory);
  }
  /// Whether a handle may point into `memory`. This takes no lock.
  bool mayHold(const void *memory) const {
    return anyRecent.load(std::memory_order_relaxed) ||
           filter[slotOf(memory)].load(std::memory_order_relaxed);
  }

  /// The live handles into the allocation of `target` at `address`.
  llvm::SmallVector<Handle, 4> find(Target target, const void *address);
  /// Makes those expire, until `resume` if that comes before they are freed.
  void suspend(Target target, const void *address);
  void resume();
  /// Makes one handle expire for good.
  void abandon(PyObject *object);
  void redirect(Host::Successor successor);

  /// Notes a handle for `takePostponed`, which returns those that still live.
  void postpone(PyObject *object);
  llvm::SmallVector<Handle, 0> takePostponed();

  Identity identify(PyObject *object);
  Host::Time now() const { return clock.load(std::memory_order_relaxed); }

  // An `ir.Module` must keep its address. So if another frees its op, we hold
  // the memory back until the object dies.
  void addModule(const void *module);
  bool isModuleGone(const void *module);
  /// Returns whether the op is gone, and then frees the memory.
  bool removeModule(const void *module);

  /// These are for `pthread_atfork` too.
  void lock();
  void unlock() { locked.store(false, std::memory_order_release); }

  const void *placeholders[kNumTargets] = {};

private:
  struct Entry {
    const Kind *kind;
    /// What it points at unless it has expired, and the allocation around that.
    /// The allocation is null once it has been freed.
    const void *target, *memory;
    Identity identity;
    Host::Time expired = 0;
  };
  struct Allocation {
    llvm::SmallPtrSet<PyObject *, 2> handles;
    uint64_t serial;
    /// From an address in it to the one that the IR had before it was rebuilt.
    intptr_t shift = 0;
  };

  bool expire(const void *memory);
  void settle();
  Allocation &enter(PyObject *object, Entry &entry, const void *target);
  void leave(PyObject *object, Entry &entry);
  void point(PyObject *object, const Entry &entry, bool live);
  void count(const void *memory, int change);

  static constexpr unsigned kFilterBits = 18, kMaxRecent = 24;
  /// Neighbours in memory get neighbouring slots, and so share a cache line.
  static size_t slotOf(const void *memory) {
    return reinterpret_cast<uintptr_t>(memory) / alignof(std::max_align_t) %
           (1 << kFilterBits);
  }

  /// A handle is seen before it is constructed, and most die young. So they
  /// wait here until there are many, or until MLIR frees something.
  llvm::SmallVector<Handle, 32> recent;
  llvm::DenseMap<PyObject *, Entry> entries;
  llvm::DenseMap<const void *, Allocation> allocations;
  llvm::DenseSet<PyObject *> suspended, postponed;
  /// Whether the op of each module is gone.
  llvm::DenseMap<const void *, bool> modules;
  uint64_t numSerials = 0;

  std::atomic<bool> locked = false, anyRecent = false;
  std::atomic<Host::Time> clock = 0;
  /// How many allocations and modules have each hash. The largest count sticks.
  std::atomic<uint8_t> filter[1 << kFilterBits] = {};
};

/// Never destroyed, since handles may die after static destructors have run.
extern Registry &registry;

} // namespace lathe::handles

#endif // LATHE_BINDINGS_PATCHES_REGISTRY_H
