//===- Factory.cpp - Making handles quickly -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Factory.h"

#include "bindings/patches/Handles.h"
#include "bindings/patches/Patches.h"
#include "engine/run/Run.h"
#include "engine/support/Ancestry.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

static thread_local HandleCache *innermostCache = nullptr;

static HandleCache *cacheFor(MLIRContext *context) {
  HandleCache *cache = innermostCache;
  return cache && unwrap(cache->context.referrent->get()) == context ? cache
                                                                     : nullptr;
}

HandleCache::HandleCache(Operation *op)
    : context(contextRef(op->getContext())), owner(handles::findOwner(op)),
      outer(std::exchange(innermostCache, this)) {}

HandleCache::~HandleCache() { innermostCache = outer; }

PyMlirContextRef lathe::contextRef(MLIRContext *context) {
  HandleCache *cache = cacheFor(context);
  return cache ? cache->context : PyMlirContext::forContext(wrap(context));
}

PyOperationRef lathe::handleOf(Operation *op, PyMlirContextRef context,
                               nb::object owner) {
  nb::object object = makeHandle<PyOperation>(std::move(context), wrap(op));
  auto *handle = nb::inst_ptr<PyOperation>(object);
  handle->handle = object;
  handle->parentKeepAlive = std::move(owner);
  return {handle, std::move(object)};
}

PyOperationRef lathe::handleOf(Operation *op) {
  if (HandleCache *cache = cacheFor(op->getContext()))
    return handleOf(op, cache->context, cache->owner);
  return handleOf(op, contextRef(op->getContext()), handles::findOwner(op));
}

Operation *lathe::keeperOf(Block *block) {
  if (Operation *parent = block->getParentOp())
    return parent;
  if (Run *run = Run::current())
    return run->getRoots().front();
  throw UsageError("this block is in no op");
}

PyOperationRef lathe::sharedHandleOf(Operation *op) {
  HandleCache *cache = cacheFor(op->getContext());
  if (!cache)
    return handleOf(op);
  if (!cache->shared || unwrap((*cache->shared)->operation) != op ||
      !(*cache->shared)->valid)
    cache->shared.emplace(handleOf(op));
  return *cache->shared;
}

static nb::object viewClassOf(OperationName name) {
  static auto *base = (PyTypeObject *)nb::type<PyOpView>().ptr();
  std::optional<nb::object> type = definedClassOf(name);
  if (!type)
    type = PyGlobals::get().lookupOperationClass(name.getStringRef());
  if (!type)
    return nb::borrow((PyObject *)base);
  bool plain = PyType_Check(type->ptr()) &&
               ((PyTypeObject *)type->ptr())->tp_new == base->tp_new;
  return plain ? *type : nb::object();
}

/// Returns `cache[key]`, which `compute` gives if need be. It may run Python.
template <typename Map, typename Key, typename Compute>
static auto remembered(Map *cache, Key key, Compute compute) {
  if (!cache)
    return compute();
  if (auto known = cache->find(key); known != cache->end())
    return known->second;
  auto result = compute();
  cache->try_emplace(key, result);
  return result;
}

nb::object lathe::viewOf(PyOperationRef &op) {
  OperationName name = unwrap(op->get())->getName();
  HandleCache *cache = cacheFor(name.getContext());
  nb::object type = remembered(cache ? &cache->viewClasses : nullptr, name,
                               [&] { return viewClassOf(name); });
  if (!type)
    return op->createOpView();
  nb::object view = nb::inst_alloc(type);
  new (nb::inst_ptr<PyOpView>(view)) PyOpView(op.object);
  nb::inst_mark_ready(view);
  return view;
}

nb::object lathe::makeType(Type type) {
  HandleCache *cache = cacheFor(type.getContext());
  return remembered(cache ? &cache->types : nullptr, type, [&]() -> nb::object {
    return PyType(contextRef(type.getContext()), wrap(type)).maybeDownCast();
  });
}

void patches::cacheValueTypes() {
  nb::handle valueClass = nb::type<PyValue>();
  nb::object getter = nb::cpp_function([](nb::handle self) {
    auto *handle = tryHandle<PyValue>(self);
    if (!handle)
      throw UsageError("expected an ir.Value");
    handles::checkLive(handle->get().ptr);
    return makeType(unwrap(handle->get()).getType());
  });
  valueClass.attr("type") = nb::handle((PyObject *)&PyProperty_Type)(
      getter, nb::none(), nb::none(), valueClass.attr("type").attr("__doc__"));
}

nb::object lathe::makeValue(Value value, PyOperationRef owner) {
  Type type = value.getType();
  HandleCache *cache = cacheFor(type.getContext());
  if (!cache || remembered(&cache->hasCaster, type.getTypeID(), [&] {
        return PyGlobals::get()
            .lookupValueCaster(wrap(type.getTypeID()), wrap(&type.getDialect()))
            .has_value();
      }))
    return PyValue(std::move(owner), wrap(value)).maybeDownCast();
  return isa<OpResult>(value)
             ? makeHandle<PyOpResult>(std::move(owner), wrap(value))
             : makeHandle<PyBlockArgument>(std::move(owner), wrap(value));
}

nb::object lathe::makeOperand(PyOpOperandList &list, nb::handle key) {
  Py_ssize_t index = -1;
  if (!innermostCache || !nb::try_cast(key, index, /*convert=*/false) ||
      index < 0 || index >= list.size())
    return {};
  Operation *op = unwrap(list.operation->get());
  Value operand = op->getOperand(list.linearizeIndex(index));
  Operation *owner = operand ? ownerOf(operand) : nullptr;
  return owner ? makeValue(operand, handleOf(owner)) : nb::object();
}

//===----------------------------------------------------------------------===//
// Defaults
//===----------------------------------------------------------------------===//

static PyInsertionPoint *insertionPointOf(PyThreadContextEntry &entry) {
  return entry.insertionPoint
             ? nb::inst_ptr<PyInsertionPoint>(entry.insertionPoint)
             : nullptr;
}

Location lathe::defaultLocation() {
  nb::handle loc = PyThreadContextEntry::getStack().back().location;
  if (!loc)
    throw UsageError("there is no current location; give one as `loc`");
  return unwrap(nb::inst_ptr<PyLocation>(loc)->get());
}

nb::handle lathe::defaultInsertionPoint() {
  return PyThreadContextEntry::getStack().back().insertionPoint;
}

void lathe::setDefaultInsertionPoint(const PyOperationRef &before,
                                     Block *block) {
  PyBlock home(sharedHandleOf(block->getParentOp()), wrap(block));
  nb::object point = allocateHandle<PyInsertionPoint>();
  new (nb::inst_ptr<PyInsertionPoint>(point))
      PyInsertionPoint(std::move(home), before);
  nb::inst_mark_ready(point);
  PyThreadContextEntry::getStack().back().insertionPoint = std::move(point);
}

void lathe::stepOver(Operation *op) {
  for (PyThreadContextEntry &entry : PyThreadContextEntry::getStack()) {
    PyInsertionPoint *point = insertionPointOf(entry);
    if (!point || !point->refOperation ||
        unwrap((*point->refOperation)->operation) != op)
      continue;
    point->refOperation.reset();
    if (Operation *next = op->getBlock() ? op->getNextNode() : nullptr)
      point->refOperation.emplace(handleOf(next));
  }
}
