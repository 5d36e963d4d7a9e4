//===- Handles.cpp - Every live handle, by what it points at --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/handles/Handles.h"

#include "bindings/support/Interpose.h"

#include "llvm/Support/SaveAndRestore.h"

#include <dlfcn.h>
#include <nb_internals.h>

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

namespace {
enum Target { kOp, kValue, kBlock, kRegion, kUse, kNumTargets };

/// How to treat the instances of one of upstream's classes.
struct Kind {
  Target target;
  /// Returns the field that points at the IR.
  const void **(*pointer)(PyObject *);
  /// Returns the field with the op around the block, if that can change.
  PyOperationRef *(*owner)(PyObject *) = nullptr;
  /// Iterators change what they point at, and so cannot be indexed.
  bool isIterator = false;
};

struct Handle {
  PyObject *object;
  const Kind *kind;

  const void *&pointer() const { return *kind->pointer(object); }
  PyOperation *asOperation() const {
    return kind->target == kOp && !kind->isIterator
               ? nb::inst_ptr<PyOperation>(object)
               : nullptr;
  }
};

/// Most handles die young, so they are only indexed once there are many.
struct Registry {
  void add(PyObject *object);
  void remove(PyObject *object);
  void settle();
  void unindex(PyObject *object);
  SmallVector<Handle, 4> find(const void *address);
  /// Returns whether there was any handle.
  bool expire(const void *address);

  llvm::SmallDenseMap<PyTypeObject *, Kind, 32> kinds;
  destructor upstreamDealloc = nullptr;
  const void *placeholders[kNumTargets] = {};

  SmallVector<Handle, 64> recent;
  size_t settleAt = kMaxRecent;
  llvm::DenseMap<const void *, llvm::SmallPtrSet<PyObject *, 2>> byAddress;
  llvm::DenseMap<PyObject *, std::pair<const void *, const Kind *>> indexed;
  /// How many handles there are to each target.
  size_t counts[kNumTargets] = {};
  bool inDestructor = false;

  static constexpr size_t kMaxRecent = 24;
};
} // namespace

/// Never destroyed, since handles may die after static destructors have run.
static Registry &registry = *new Registry;

static thread_local handles::Journal *innermostJournal = nullptr;

static void deallocate(PyObject *object);

static const Kind *kindOf(PyTypeObject *type) {
  // Only a subclass made in Python is sure to pass its instances on to us.
  for (; type->tp_dealloc != deallocate; type = type->tp_base)
    if (type->tp_dealloc == registry.upstreamDealloc || !type->tp_base)
      return nullptr;
  auto kind = registry.kinds.find(type);
  return kind == registry.kinds.end() ? nullptr : &kind->second;
}

void Registry::add(PyObject *object) {
  const Kind *kind = object ? kindOf(Py_TYPE(object)) : nullptr;
  if (!kind)
    return;
  if (recent.size() >= settleAt)
    settle();
  recent.push_back({object, kind});
  if (innermostJournal)
    innermostJournal->made.push_back(object);
  ++counts[kind->target];
}

void Registry::unindex(PyObject *object) {
  auto entry = indexed.find(object);
  if (entry == indexed.end())
    return;
  auto [address, kind] = entry->second;
  --counts[kind->target];
  indexed.erase(entry);
  auto siblings = byAddress.find(address);
  siblings->second.erase(object);
  if (siblings->second.empty())
    byAddress.erase(siblings);
}

void Registry::remove(PyObject *object) {
  for (Handle &handle : llvm::reverse(recent)) {
    if (handle.object != object)
      continue;
    --counts[handle.kind->target];
    handle = recent.back();
    return recent.pop_back();
  }
  unindex(object);
}

void Registry::settle() {
  llvm::erase_if(recent, [&](Handle handle) {
    if (handle.kind->isIterator || !nb::inst_ready(handle.object))
      return false;
    byAddress[handle.pointer()].insert(handle.object);
    indexed[handle.object] = {handle.pointer(), handle.kind};
    return true;
  });
  settleAt = 2 * recent.size() + kMaxRecent;
}

SmallVector<Handle, 4> Registry::find(const void *address) {
  SmallVector<Handle, 4> found;
  for (Handle handle : recent)
    if (nb::inst_ready(handle.object) && handle.pointer() == address)
      found.push_back(handle);
  if (auto entry = byAddress.find(address); entry != byAddress.end())
    for (PyObject *object : entry->second)
      found.push_back({object, indexed.lookup(object).second});
  return found;
}

bool Registry::expire(const void *address) {
  SmallVector<Handle, 4> found = find(address);
  for (Handle handle : found) {
    remove(handle.object);
    handle.pointer() = placeholders[handle.kind->target];
    if (PyOperation *op = handle.asOperation())
      op->setInvalid();
  }
  return !found.empty();
}

//===----------------------------------------------------------------------===//
// Seeing handles come and go
//===----------------------------------------------------------------------===//

static void deallocate(PyObject *object) {
  registry.remove(object);
  llvm::SaveAndRestore active(registry.inDestructor, true);
  registry.upstreamDealloc(object);
}

template <typename... Arguments>
struct Allocator {
  static inline PyObject *(*real)(Arguments...);

  static PyObject *allocate(Arguments... arguments) {
    PyObject *object = real(arguments...);
    registry.add(object);
    return object;
  }

  /// Upstream's copy of nanobind makes handles, and so does ours.
  static void observe(const char *symbol) {
    real = reinterpret_cast<decltype(real)>(dlsym(RTLD_DEFAULT, symbol));
    for (destructor library : {registry.upstreamDealloc, deallocate})
      interpose(reinterpret_cast<const void *>(library), symbol,
                reinterpret_cast<void *>(allocate));
  }
};

template <typename T>
static void track(Kind kind) {
  auto *type = reinterpret_cast<PyTypeObject *>(nb::type<T>().ptr());
  registry.upstreamDealloc = std::exchange(type->tp_dealloc, deallocate);
  registry.kinds[type] = kind;
}

#define POINTER(CLASS, FIELD)                                                  \
  [](PyObject *object) {                                                       \
    return (const void **)&nb::inst_ptr<CLASS>(object)->FIELD.ptr;             \
  }
#define OWNER(CLASS, FIELD)                                                    \
  [](PyObject *object) { return &nb::inst_ptr<CLASS>(object)->FIELD; }
#define TRACK(CLASS, TARGET, FIELD)                                            \
  track<CLASS>({TARGET, POINTER(CLASS, FIELD)})
#define TRACK_OWNED(CLASS, TARGET, FIELD, OWNER_FIELD)                         \
  track<CLASS>({TARGET, POINTER(CLASS, FIELD), OWNER(CLASS, OWNER_FIELD)})
#define TRACK_ITERATOR(CLASS, TARGET, FIELD)                                   \
  track<CLASS>({TARGET, POINTER(CLASS, FIELD), nullptr, true})

/// The placeholders are real IR, so that code which does not check for them
/// reads no freed memory either.
static void makePlaceholders() {
  auto *context = new MLIRContext(MLIRContext::Threading::DISABLED);
  context->allowUnregisteredDialects();
  OperationState state(UnknownLoc::get(context), "lathe.erased");
  Block &block = state.addRegion()->emplaceBlock();
  state.addOperands(block.addArgument(NoneType::get(context), state.location));
  Operation *op = Operation::create(state);
  registry.placeholders[kOp] = op;
  registry.placeholders[kValue] = op->getOperand(0).getAsOpaquePointer();
  registry.placeholders[kBlock] = &block;
  registry.placeholders[kRegion] = &op->getRegion(0);
  registry.placeholders[kUse] = &op->getOpOperand(0);
}

void handles::startTracking() {
  makePlaceholders();
  TRACK(PyOperation, kOp, operation);
  TRACK(PyOpResult, kValue, value);
  TRACK(PyRegion, kRegion, region);
  TRACK(PyBlockList, kRegion, region);
  TRACK(PyOpOperand, kUse, opOperand);
  TRACK_OWNED(PyValue, kValue, value, parentOperation);
  TRACK_OWNED(PyBlockArgument, kValue, value, parentOperation);
  TRACK_OWNED(PyBlock, kBlock, block, parentOperation);
  TRACK_OWNED(PyBlockArgumentList, kBlock, block, operation);
  TRACK_OWNED(PyOperationList, kBlock, block, parentOperation);
  TRACK_OWNED(PyBlockSuccessors, kBlock, block.block, operation);
  TRACK_OWNED(PyBlockPredecessors, kBlock, block.block, operation);
  TRACK_OWNED(PyInsertionPoint, kBlock, block.block, block.parentOperation);
  TRACK_ITERATOR(PyOperationIterator, kOp, next);
  TRACK_ITERATOR(PyBlockIterator, kBlock, next);
  TRACK_ITERATOR(PyOpOperandIterator, kUse, opOperand);

  Allocator<PyTypeObject *>::observe("_PyObject_New");
  Allocator<PyTypeObject *, Py_ssize_t>::observe("PyType_GenericAlloc");

  // The program may have made handles before it imported us.
  for (nb::handle object : allInstances())
    registry.add(object.ptr());
}

std::vector<nb::object> handles::allInstances() {
  std::vector<nb::object> instances;
  for (auto [address, object] : nb::detail::internals->shards[0].inst_c2p)
    if (!nb::detail::nb_is_seq(object) && Py_REFCNT(object))
      instances.push_back(nb::borrow(static_cast<PyObject *>(object)));
  return instances;
}

//===----------------------------------------------------------------------===//
// Acting on handles
//===----------------------------------------------------------------------===//

void handles::expire(Operation *op) {
  // A handle to a result or a region keeps one to the op.
  if (registry.expire(op)) {
    for (Value result : op->getResults())
      registry.expire(result.getAsOpaquePointer());
    for (Region &region : op->getRegions())
      registry.expire(&region);
  }
  if (registry.counts[kUse])
    for (OpOperand &operand : op->getOpOperands())
      registry.expire(&operand);
}

static bool blocksMayHaveHandles() {
  return registry.counts[kBlock] || registry.counts[kValue];
}

void handles::expire(Block *block) {
  if (!blocksMayHaveHandles())
    return;
  registry.expire(block);
  for (Value argument : block->getArguments())
    registry.expire(argument.getAsOpaquePointer());
}

void handles::destroy(Operation *op) {
  op->walk([](Operation *nested) { expire(nested); });
  op->walk([](Block *block) { expire(block); });
  op->dropAllDefinedValueUses();
  op->erase();
}

void handles::expireAddress(const void *address) { registry.expire(address); }

void handles::expireArgumentAddress(const void *address) {
  // The memory may hold something else by now.
  if (llvm::all_of(registry.find(address), [](Handle handle) {
        return handle.kind->target == kValue && handle.kind->owner;
      }))
    registry.expire(address);
}

bool handles::pointsAt(PyOperation &handle, Operation *op) {
  return unwrap(handle.operation) == op;
}

bool handles::exist(const void *address) {
  return !registry.find(address).empty();
}

llvm::DenseSet<const void *> handles::addresses() {
  llvm::DenseSet<const void *> all;
  all.insert_range(llvm::make_first_range(registry.byAddress));
  for (Handle handle : registry.recent)
    if (nb::inst_ready(handle.object))
      all.insert(handle.pointer());
  return all;
}

void handles::reparent(Block *block) {
  if (!blocksMayHaveHandles())
    return;
  SmallVector<Handle, 4> found = registry.find(block);
  for (Value argument : block->getArguments())
    found.append(registry.find(argument.getAsOpaquePointer()));
  if (found.empty() || !block->getParentOp())
    return;
  PyOperationRef parent = handleOf(block->getParentOp());
  for (Handle handle : found) {
    if (!handle.kind->owner)
      continue;
    PyOperationRef *owner = handle.kind->owner(handle.object);
    owner->referrent = parent.referrent;
    owner->object = parent.object;
  }
}

void handles::reinstate(Operation *op) {
  for (Handle handle : registry.find(op)) {
    if (PyOperation *operation = handle.asOperation()) {
      operation->valid = true;
      operation->attached |= op->getBlock() != nullptr;
    }
  }
}

bool handles::inDestructor() { return registry.inDestructor; }

void handles::checkLive(const void *address) {
  static const char *const nouns[] = {"op", "value", "block", "region", "use"};
  for (int target = 0; target < kNumTargets; ++target)
    if (address == registry.placeholders[target])
      throw UsageError(Twine("this ") + nouns[target] +
                       " has been erased or replaced; read what you need from "
                       "it first, or look it up again in the IR");
}

void handles::settle() { registry.settle(); }

handles::Journal::Journal() : outer(std::exchange(innermostJournal, this)) {}
handles::Journal::~Journal() { innermostJournal = outer; }

static handles::Journal::Owner ownerOf(Target target, void *address) {
  switch (target) {
  case kOp:
    return static_cast<Operation *>(address);
  case kBlock:
    return static_cast<Block *>(address);
  case kRegion:
    return static_cast<Region *>(address)->getParentOp();
  case kUse:
    return static_cast<OpOperand *>(address)->getOwner();
  default:
    Value value = Value::getFromOpaquePointer(address);
    if (Operation *producer = value.getDefiningOp())
      return producer;
    return value.getParentBlock();
  }
}

void handles::Journal::drain(function_ref<void(const void *, Owner)> survivor) {
  SmallVector<Handle> held;
  for (Handle handle : registry.recent)
    if (llvm::is_contained(made, handle.object))
      held.push_back(handle);
  for (PyObject *object : made)
    if (const Kind *kind = registry.indexed.lookup(object).second)
      held.push_back({object, kind});
  made.clear();
  for (Handle handle : held) {
    Target target = handle.kind->target;
    const void *address = handle.pointer();
    if (nb::inst_ready(handle.object) && address &&
        address != registry.placeholders[target])
      survivor(address, ownerOf(target, const_cast<void *>(address)));
  }
}

bool handles::Redirection::add(const void *address) {
  SmallVector<Handle, 4> found = registry.find(address);
  for (Handle handle : found)
    if (!handle.kind->isIterator)
      targets.emplace_back(nb::borrow(handle.object), address);
  return !found.empty();
}

void handles::Redirection::apply(function_ref<void *(const void *)> copyOf) {
  for (auto &[object, address] : targets) {
    void *copy = copyOf(address);
    if (!copy)
      continue;
    Handle handle{object.ptr(), kindOf(Py_TYPE(object.ptr()))};
    registry.remove(handle.object);
    handle.pointer() = copy;
    if (PyOperation *op = handle.asOperation())
      op->valid = op->attached = true;
    registry.add(handle.object);
  }
  targets.clear();
}
