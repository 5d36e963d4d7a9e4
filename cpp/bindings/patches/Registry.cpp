//===- Registry.cpp - Which handles point into which memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Registry.h"

#include <thread>

using namespace mlir;
using namespace lathe;
using namespace lathe::handles;

Registry &handles::registry = *new Registry;

void Registry::lock() {
  while (locked.exchange(true, std::memory_order_acquire))
    std::this_thread::yield();
}

/// The results of an op come before it in memory, the last one first.
static const void *allocationOf(Operation *op) {
  unsigned numResults = op->getNumResults();
  return numResults ? op->getResult(numResults - 1).getAsOpaquePointer() : op;
}

static const void *allocationOf(Target target, const void *address) {
  void *pointer = const_cast<void *>(address);
  switch (target) {
  case kOp:
    return allocationOf(static_cast<Operation *>(pointer));
  case kRegion:
    return allocationOf(static_cast<Region *>(pointer)->getParentOp());
  case kValue:
    if (auto result = dyn_cast<OpResult>(Value::getFromOpaquePointer(pointer)))
      return allocationOf(result.getOwner());
    return address;
  case kUse: {
    Operation *user = static_cast<OpOperand *>(pointer)->getOwner();
    detail::OperandStorage &operands = user->getOperandStorage();
    return operands.isStorageDynamic ? operands.operandStorage
                                     : allocationOf(user);
  }
  default:
    return address;
  }
}

//===----------------------------------------------------------------------===//
// Bookkeeping, under the lock
//===----------------------------------------------------------------------===//

void Registry::count(const void *memory, int change) {
  std::atomic<uint8_t> &slot = filter[slotOf(memory)];
  if (uint8_t old = slot.load(std::memory_order_relaxed); old != UINT8_MAX)
    slot.store(old + change, std::memory_order_relaxed);
}

Registry::Allocation &Registry::enter(PyObject *object, Entry &entry,
                                      const void *target) {
  entry.target = target;
  entry.memory = allocationOf(entry.kind->target, target);
  auto [allocation, isNew] = allocations.try_emplace(entry.memory);
  if (isNew) {
    allocation->second.serial = ++numSerials;
    count(entry.memory, +1);
  }
  allocation->second.handles.insert(object);
  return allocation->second;
}

void Registry::leave(PyObject *object, Entry &entry) {
  auto allocation = allocations.find(std::exchange(entry.memory, nullptr));
  if (allocation == allocations.end())
    return;
  suspended.erase(object);
  allocation->second.handles.erase(object);
  if (!allocation->second.handles.empty())
    return;
  count(allocation->first, -1);
  allocations.erase(allocation);
}

void Registry::point(PyObject *object, const Entry &entry, bool live) {
  Handle handle{object, entry.kind};
  handle.pointer() = live ? entry.target : placeholders[entry.kind->target];
  if (upstream::PyOperation *op = handle.asOperation()) {
    op->valid = live;
    op->attached |= live;
  }
}

void Registry::settle() {
  llvm::erase_if(recent, [&](Handle handle) {
    if (!nb::inst_ready(handle.object))
      return false;
    const void *target = handle.pointer();
    Entry &entry = entries[handle.object] = {handle.kind};
    if (target && target != placeholders[handle.kind->target]) {
      Allocation &allocation = enter(handle.object, entry, target);
      entry.identity = {reinterpret_cast<uintptr_t>(target) + allocation.shift,
                        allocation.serial};
    } else {
      entry.identity = {0, ++numSerials};
    }
    return true;
  });
  anyRecent.store(!recent.empty(), std::memory_order_release);
}

//===----------------------------------------------------------------------===//
// Handles come and go
//===----------------------------------------------------------------------===//

void Registry::add(Handle handle) {
  std::lock_guard guard(*this);
  if (recent.size() >= kMaxRecent)
    settle();
  recent.push_back(handle);
  anyRecent.store(true, std::memory_order_relaxed);
}

void Registry::remove(PyObject *object) {
  std::lock_guard guard(*this);
  for (Handle &handle : llvm::reverse(recent)) {
    if (handle.object != object)
      continue;
    handle = recent.back();
    recent.pop_back();
    return anyRecent.store(!recent.empty(), std::memory_order_relaxed);
  }
  if (auto entry = entries.find(object); entry != entries.end()) {
    leave(object, entry->second);
    postponed.erase(object);
    entries.erase(entry);
  }
}

SmallVector<Handle, 4> Registry::find(Target target, const void *address) {
  std::lock_guard guard(*this);
  settle();
  SmallVector<Handle, 4> found;
  auto allocation = allocations.find(allocationOf(target, address));
  if (allocation != allocations.end())
    for (PyObject *object : allocation->second.handles)
      if (!suspended.contains(object))
        found.push_back({object, entries.at(object).kind});
  return found;
}

void Registry::postpone(PyObject *object) {
  std::lock_guard guard(*this);
  postponed.insert(object);
}

SmallVector<Handle, 0> Registry::takePostponed() {
  std::lock_guard guard(*this);
  SmallVector<Handle, 0> found;
  for (PyObject *object : postponed)
    if (Entry entry = entries.lookup(object);
        entry.memory && !suspended.contains(object))
      found.push_back({object, entry.kind});
  postponed.clear();
  return found;
}

Identity Registry::identify(PyObject *object) {
  std::lock_guard guard(*this);
  settle();
  return entries.lookup(object).identity;
}

//===----------------------------------------------------------------------===//
// IR comes and goes
//===----------------------------------------------------------------------===//

bool Registry::expire(const void *memory) {
  std::lock_guard guard(*this);
  settle();
  if (auto allocation = allocations.find(memory);
      allocation != allocations.end()) {
    Host::Time time = ++clock;
    for (PyObject *object : allocation->second.handles) {
      Entry &entry = entries.find(object)->second;
      entry.memory = nullptr;
      entry.expired = time;
      suspended.erase(object);
      point(object, entry, /*live=*/false);
    }
    count(memory, -1);
    allocations.erase(allocation);
  }
  auto module = modules.find(memory);
  if (module != modules.end())
    module->second = true;
  return module == modules.end();
}

void Registry::suspend(Target target, const void *address) {
  if (!mayHold(allocationOf(target, address)))
    return;
  SmallVector<Handle, 4> found = find(target, address);
  std::lock_guard guard(*this);
  for (Handle handle : found) {
    suspended.insert(handle.object);
    point(handle.object, entries.at(handle.object), /*live=*/false);
  }
}

void Registry::resume() {
  std::lock_guard guard(*this);
  for (PyObject *object : suspended)
    point(object, entries.at(object), /*live=*/true);
  suspended.clear();
}

void Registry::abandon(PyObject *object) {
  std::lock_guard guard(*this);
  settle();
  if (auto entry = entries.find(object); entry != entries.end()) {
    leave(object, entry->second);
    point(object, entry->second, /*live=*/false);
  }
}

static IRUnit unitAt(Target target, const void *address) {
  void *pointer = const_cast<void *>(address);
  switch (target) {
  case kOp:
    return static_cast<Operation *>(pointer);
  case kValue:
    return Value::getFromOpaquePointer(pointer);
  case kBlock:
    return static_cast<Block *>(pointer);
  case kRegion:
    return static_cast<Region *>(pointer);
  default:
    return {};
  }
}

static const void *addressOf(IRUnit unit) {
  if (auto value = dyn_cast<Value>(unit))
    return value.getAsOpaquePointer();
  if (auto *op = dyn_cast<Operation *>(unit))
    return op;
  if (auto *block = dyn_cast<Block *>(unit))
    return block;
  return cast<Region *>(unit);
}

void Registry::redirect(Host::Successor successor) {
  std::lock_guard guard(*this);
  for (auto &[object, entry] : entries) {
    if (!entry.expired || entry.kind->isIterator)
      continue;
    IRUnit copy =
        successor(unitAt(entry.kind->target, entry.target), entry.expired);
    if (!copy)
      continue;
    // The copy has the layout of the original, so one shift suits all of it.
    Allocation &allocation = enter(object, entry, addressOf(copy));
    allocation.shift =
        entry.identity.address - reinterpret_cast<uintptr_t>(entry.target);
    entry.identity.serial = allocation.serial;
    entry.expired = 0;
    point(object, entry, /*live=*/true);
  }
}

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

void Registry::addModule(const void *module) {
  std::lock_guard guard(*this);
  if (modules.try_emplace(module, false).second)
    count(module, +1);
}

bool Registry::isModuleGone(const void *module) {
  std::lock_guard guard(*this);
  return modules.lookup(module);
}

bool Registry::removeModule(const void *module) {
  std::lock_guard guard(*this);
  bool gone = modules.lookup(module);
  if (modules.erase(module))
    count(module, -1);
  if (gone)
    free(const_cast<void *>(module));
  return gone;
}
