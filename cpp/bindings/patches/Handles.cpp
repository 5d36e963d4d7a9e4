//===- Handles.cpp - Keeping the handles of mlir.ir true ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Handles.h"

#include "bindings/patches/Factory.h"
#include "bindings/patches/Patches.h"
#include "bindings/patches/Registry.h"
#include "engine/analysis/Changes.h"
#include "engine/support/Ancestry.h"

#include "llvm/Support/SaveAndRestore.h"

#include <pthread.h>

#include <nb_internals.h>
#undef check

using namespace mlir;
using namespace lathe;
using namespace lathe::handles;
using namespace lathe::upstream;

//===----------------------------------------------------------------------===//
// Seeing handles come and go
//===----------------------------------------------------------------------===//

static auto &kinds = *new llvm::SmallDenseMap<PyTypeObject *, Kind, 32>;
static destructor upstreamDealloc = nullptr;
static thread_local bool deallocating = false;

static void deallocate(PyObject *object) {
  registry.remove(object);
  llvm::SaveAndRestore active(deallocating, true);
  upstreamDealloc(object);
}

static void observe(PyObject *object, bool isNew = false) {
  if (!object)
    return;
  // Only a subclass made in Python is sure to pass its instances on to us.
  PyTypeObject *type = Py_TYPE(object);
  for (; type->tp_dealloc != deallocate; type = type->tp_base)
    if (type->tp_dealloc == upstreamDealloc || !type->tp_base)
      return;
  auto kind = kinds.find(type);
  if (kind == kinds.end())
    return;
  // Until nanobind has its turn, the memory may say that an earlier handle is
  // ready, and another thread may look at it.
  if (isNew)
    nb::detail::nb_inst_state_write(
        reinterpret_cast<nb::detail::nb_inst *>(object), {});
  registry.add({object, &kind->second});
}

namespace {
/// Upstream compares and hashes what a handle points at, which changes when it
/// expires or follows its IR through a rollback.
template <typename Class>
struct Comparing {
  /// A view stands for its `ir.Operation`.
  static std::optional<Identity> identify(PyObject *object) {
    Class *handle = tryHandle<Class>(object);
    if (!handle)
      return std::nullopt;
    if constexpr (std::is_same_v<Class, PyOperationBase>)
      object = handle->getOperation().handle.ptr();
    return registry.identify(object);
  }

  static PyObject *hash(PyObject *self, PyObject *) {
    auto identity = identify(self).value_or(Identity{});
    return PyLong_FromSize_t(
        llvm::hash_value(reinterpret_cast<const void *>(identity.address)));
  }

  /// Returns null unless `object` is a handle that has not expired.
  static const void *targetOf(PyObject *object) {
    Class *handle = tryHandle<Class>(object);
    const void *target = nullptr;
    if constexpr (std::is_same_v<Class, PyOperationBase>)
      target = handle ? handle->getOperation().operation.ptr : nullptr;
    else
      target = handle ? handle->get().ptr : nullptr;
    return llvm::is_contained(registry.placeholders, target) ? nullptr : target;
  }

  static PyObject *equal(PyObject *self, PyObject *other) {
    // To identify a handle, the registry has to enter all the young ones.
    if (const void *a = targetOf(self), *b = targetOf(other); a && b)
      return PyBool_FromLong(a == b);
    auto left = identify(self), right = identify(other);
    return PyBool_FromLong(left && right && left->address == right->address &&
                           left->serial == right->serial);
  }

  static void install() {
    static PyMethodDef methods[] = {{"__hash__", hash, METH_NOARGS, nullptr},
                                    {"__eq__", equal, METH_O, nullptr}};
    for (PyMethodDef &method : methods)
      patches::defineMethod(nb::type<Class>(), method);
  }
};

template <typename... Arguments>
struct Allocator {
  static inline PyObject *(*real)(Arguments...);

  static PyObject *allocate(Arguments... arguments) {
    PyObject *object = real(arguments...);
    observe(object, /*isNew=*/true);
    return object;
  }

  /// Upstream's copy of nanobind makes handles, and so does ours.
  static void install(const char *symbol) {
    real = lathe::redirect(Importer::Bindings, symbol, allocate);
    lathe::redirect(Importer::Self, symbol, allocate);
  }
};

/// Has the registry look again at an iterator that has moved.
template <typename Class>
struct Advancing {
  static inline PyObject *real;

  static PyObject *next(PyObject *self, PyObject *) {
    PyObject *element = PyObject_CallOneArg(real, self);
    registry.remove(self);
    observe(self);
    return element;
  }

  static void install() {
    static PyMethodDef method{"__next__", next, METH_NOARGS, nullptr};
    real = nb::object(nb::type<Class>().attr("__next__")).release().ptr();
    patches::defineMethod(nb::type<Class>(), method);
  }
};
} // namespace

template <typename Class>
static void track(Kind kind) {
  auto *type = reinterpret_cast<PyTypeObject *>(nb::type<Class>().ptr());
  upstreamDealloc = std::exchange(type->tp_dealloc, deallocate);
  kinds[type] = kind;
  if (kind.isIterator)
    Advancing<Class>::install();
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

std::vector<nb::object> handles::allInstances() {
  std::vector<nb::object> instances;
  for (auto [address, object] : nb::detail::internals->shards[0].inst_c2p)
    if (!nb::detail::nb_is_seq(object) && Py_REFCNT(object))
      instances.push_back(nb::borrow(static_cast<PyObject *>(object)));
  return instances;
}

/// Upstream asks this of a module just before it makes an `ir.Module` of it.
static MlirContext getModuleContext(MlirModule module) {
  checkLive(module);
  registry.addModule(module.ptr);
  return mlirModuleGetContext(module);
}

static void destroyModule(MlirModule module) {
  if (!registry.removeModule(module.ptr))
    destroy(unwrap(module));
  noteUnknownChange();
}

//===----------------------------------------------------------------------===//
// Seeing IR go
//===----------------------------------------------------------------------===//

namespace {
/// Stands in for `free` or an `operator delete`.
template <int Id, typename... Rest>
struct Deallocator {
  static inline void (*real)(void *, Rest...);

  static void call(void *memory, Rest... rest) {
    if (registry.release(memory))
      real(memory, rest...);
  }
};
} // namespace

static void watchFreedMemory() {
  using Free = Deallocator<0>;
  using Delete = Deallocator<1>;
  using SizedDelete = Deallocator<1, size_t>;
  Free::real = lathe::redirect(Importer::Engine, "free", Free::call);
  // Blocks and their arguments are deleted by inline code, of which we have
  // some.
  for (Importer importer : {Importer::Engine, Importer::Self}) {
    Delete::real = lathe::redirect(importer, "_ZdlPv", Delete::call);
    SizedDelete::real = lathe::redirect(importer, "_ZdlPvm", SizedDelete::call);
  }
}

//===----------------------------------------------------------------------===//
// Seeing blocks move
//===----------------------------------------------------------------------===//

/// Dropping an op handle may erase its op, so that waits until MLIR is done.
static void dropLater(nb::object object) {
  static auto &waiting = *new std::vector<nb::object>;
  if (waiting.empty())
    Py_AddPendingCall(
        [](void *) {
          std::exchange(waiting, {});
          return 0;
        },
        nullptr);
  waiting.push_back(std::move(object));
}

static SmallVector<Handle, 4> findHandlesOf(Block *block) {
  SmallVector<Handle, 4> found;
  if (registry.mayHold(block))
    found = registry.find(kBlock, block);
  for (Value argument : block->getArguments())
    if (registry.mayHold(argument.getAsOpaquePointer()))
      found.append(registry.find(kValue, argument.getAsOpaquePointer()));
  return found;
}

static void reparent(Handle handle) {
  void *target = const_cast<void *>(handle.pointer());
  Operation *parent = handle.kind->target == kBlock
                          ? static_cast<Block *>(target)->getParentOp()
                          : ownerOf(Value::getFromOpaquePointer(target));
  PyOperationRef *owner =
      handle.kind->owner ? handle.kind->owner(handle.object) : nullptr;
  if (!parent || !owner || pointsAt(*owner->get(), parent))
    return;
  PyOperationRef fresh =
      handleOf(parent, (*owner)->getContext(), (*owner)->parentKeepAlive);
  owner->referrent = fresh.referrent;
  dropLater(std::exchange(owner->object, fresh.object));
}

void handles::reparent(Block *block) {
  for (Handle handle : findHandlesOf(block)) {
    // MLIR's workers cannot have the GIL, which the thread that waits holds.
    if (nb::is_alive() && PyGILState_Check())
      ::reparent(handle);
    else
      registry.postpone(handle.object);
  }
}

void handles::catchUp() {
  for (Handle handle : registry.takePostponed())
    ::reparent(handle);
}

using BlockTraits = llvm::ilist_traits<Block>;
static void (*realAddBlock)(BlockTraits *, Block *);
static void (*realTransferBlocks)(BlockTraits *, BlockTraits *,
                                  Region::iterator, Region::iterator);

static void addBlock(BlockTraits *list, Block *block) {
  realAddBlock(list, block);
  handles::reparent(block);
}

static void transferBlocks(BlockTraits *to, BlockTraits *from,
                           Region::iterator first, Region::iterator last) {
  realTransferBlocks(to, from, first, last);
  for (Block &block : llvm::make_range(first, last))
    handles::reparent(&block);
}

static void followMovedBlocks() {
#define BLOCK_TRAITS "_ZN4llvm12ilist_traitsIN4mlir5BlockEE"
#define TRACKS_SENTINELS NB_TOSTRING(LLVM_ENABLE_ABI_BREAKING_CHECKS)
  for (Importer importer : {Importer::Engine, Importer::Self}) {
    realAddBlock = lathe::redirect(
        importer, BLOCK_TRAITS "13addNodeToListEPS2_", addBlock);
    realTransferBlocks = lathe::redirect(
        importer,
        BLOCK_TRAITS "21transferNodesFromListERS3_NS_14ilist_iteratorINS_"
                     "12ilist_detail12node_optionsIS2_Lb" TRACKS_SENTINELS
                     "ELb0EvLb0EvEELb0ELb0EEES9_",
        transferBlocks);
  }
}

void patches::trackHandles() {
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
  Comparing<PyOperationBase>::install();
  Comparing<PyValue>::install();
  Comparing<PyBlock>::install();
  Comparing<PyRegion>::install();
  watchFreedMemory();
  followMovedBlocks();

  Allocator<PyTypeObject *>::install("_PyObject_New");
  Allocator<PyTypeObject *, Py_ssize_t>::install("PyType_GenericAlloc");
  lathe::redirect(Importer::Bindings, "mlirModuleGetContext", getModuleContext);
  lathe::redirect(Importer::Bindings, "mlirModuleDestroy", destroyModule);
  auto unlock = [] { registry.unlock(); };
  pthread_atfork([] { registry.lock(); }, unlock, unlock);

  // The program may have made handles before it imported us.
  for (nb::handle object : allInstances()) {
    if (nb::isinstance<PyModule>(object))
      registry.addModule(nb::inst_ptr<PyModule>(object)->get().ptr);
    else if (!nb::isinstance<PyOperation>(object) ||
             nb::inst_ptr<PyOperation>(object)->valid)
      observe(object.ptr());
  }
}

//===----------------------------------------------------------------------===//
// Acting on handles
//===----------------------------------------------------------------------===//

void handles::checkLive(const void *address) {
  static const char *const nouns[] = {"op", "value", "block", "region", "use"};
  for (int target = 0; target < kNumTargets; ++target)
    if (address == registry.placeholders[target])
      throw UsageError(Twine("this ") + nouns[target] +
                       " has been erased or replaced; read what you need from "
                       "it first, or look it up again in the IR");
}

void handles::checkLive(MlirModule module) {
  if (registry.isModuleGone(module.ptr))
    throw UsageError("the op of this module has been erased");
}

bool handles::pointsAt(PyOperation &handle, Operation *op) {
  return unwrap(handle.operation) == op;
}

void handles::suspend(Operation *op) {
  registry.suspend(kOp, op);
  if (op->getNumOperands() && op->getOperandStorage().isStorageDynamic)
    registry.suspend(kUse, &op->getOpOperand(0));
}

void handles::suspend(Block *block) {
  registry.suspend(kBlock, block);
  for (Value argument : block->getArguments())
    registry.suspend(kValue, argument.getAsOpaquePointer());
}

void handles::resume() { registry.resume(); }
Host::Time handles::now() { return registry.now(); }
void handles::redirect(Host::Successor successor) {
  registry.redirect(successor);
}

void handles::destroy(Operation *op) {
  // What is left after this are the uses by ops that are in no block.
  op->dropAllReferences();
  auto erased =
      static_cast<Operation *>(const_cast<void *>(registry.placeholders[kOp]));
  auto orphan = [&](Value value) {
    value.replaceAllUsesWith(erased->getOperand(0));
  };
  op->walk([&](Operation *nested) {
    llvm::for_each(nested->getResults(), orphan);
    for (Region &region : nested->getRegions())
      for (Block &block : region) {
        llvm::for_each(block.getArguments(), orphan);
        block.replaceAllUsesWith(&erased->getRegion(0).front());
      }
  });
  op->erase();
}

void handles::reinstate(Operation *op) {
  for (Handle handle : registry.find(kOp, op)) {
    if (PyOperation *operation = handle.asOperation()) {
      operation->valid = true;
      operation->attached |= op->getBlock() != nullptr;
    }
  }
}

bool handles::inDestructor() { return deallocating; }

nb::object handles::findOwner(Operation *op) {
  while (!isTopLevel(op))
    op = op->getParentOp();
  PyMlirContextRef context = contextRef(op->getContext());
  if (auto module = context->liveModules.find(op);
      module != context->liveModules.end())
    return nb::borrow(module->second.first);
  for (Handle handle : registry.find(kOp, op))
    if (PyOperation *owner = handle.asOperation(); owner && !owner->attached)
      return nb::borrow(handle.object);
  return {};
}
