//===- Readers.cpp - What mlir.ir reads of the IR -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"
#include "bindings/patches/Patches.h"
#include "engine/support/Ancestry.h"

#include "mlir-c/Dialect/IRDL.h"
#include "mlir-c/ExecutionEngine.h"
#include "mlir-c/Rewrite.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

static MlirOperation getParentOperation(MlirOperation op) {
  return wrap(isTopLevel(unwrap(op)) ? nullptr : unwrap(op)->getParentOp());
}

/// During a conversion an op may use the arguments of a block that is no longer
/// in any op. Upstream needs some op to hang their handles on.
static MlirOperation getParentOfBlock(MlirBlock block) {
  return wrap(keeperOf(unwrap(block)));
}

static MlirRegion getRegionOfBlock(MlirBlock block) {
  if (!unwrap(block)->getParent())
    throw UsageError("this block has been erased or replaced");
  return mlirBlockGetParentRegion(block);
}

static MlirBlock getBlock(MlirOperation op) {
  if (isTopLevel(unwrap(op)))
    throw UsageError("a top-level op is in no block");
  return mlirOperationGetBlock(op);
}

/// An op that loses operands, or moves them to make room, frees nothing.
template <auto Function>
static auto readUse(MlirOpOperand use) -> decltype(Function(use)) {
  MutableArrayRef<OpOperand> all = unwrap(use)->getOwner()->getOpOperands();
  if (unwrap(use) < all.begin() || unwrap(use) >= all.end())
    throw UsageError("this use has been erased or replaced");
  return Function(use);
}

/// Upstream remembers the length of a list, which a rewrite can shorten.
template <typename List>
static void checkLength(List &list) {
  intptr_t last = list.startIndex + (list.length - 1) * list.step;
  if (list.length &&
      std::max(list.startIndex, last) >= list.getRawNumElements())
    throw UsageError("the IR has lost elements since this list was made; ask "
                     "for the list again");
}

/// MLIR's walk keeps a bare pointer to the next op, which a pattern may erase
/// from the callback. This one keeps handles, and skips those that expire.
static bool walkHandles(Operation *op, PyOperation &handle, bool preOrder,
                        function_ref<MlirWalkResult(Operation *)> visit) {
  if (preOrder)
    if (MlirWalkResult result = visit(op); result != MlirWalkResultAdvance)
      return result == MlirWalkResultSkip;
  std::vector<std::pair<Operation *, PyOperationRef>> children;
  if (handles::pointsAt(handle, op))
    for (Region &region : op->getRegions())
      for (Operation &child : region.getOps())
        children.emplace_back(&child, handleOf(&child));
  for (auto &[child, childHandle] : children)
    if (handles::pointsAt(*childHandle.get(), child) &&
        !walkHandles(child, *childHandle.get(), preOrder, visit))
      return false;
  return preOrder || !handles::pointsAt(handle, op) ||
         visit(op) != MlirWalkResultInterrupt;
}

/// MLIR's own walk, which raises if the callback erases what it would read
/// next.
static void walkOrRaise(Operation *root, MlirWalkOrder order,
                        function_ref<MlirWalkResult(Operation *)> visit) {
  PyMlirContextRef context = contextRef(root->getContext());
  bool lost = false;
  auto guarded = [&](MlirOperation handle) {
    SmallVector<PyOperationRef> needed;
    for (Operation *op = unwrap(handle); op && op != root;
         op = op->getParentOp())
      for (Operation *held : {op->getNextNode(), op->getParentOp()})
        if (held)
          needed.push_back(handleOf(held, context, {}));
    MlirWalkResult result = visit(unwrap(handle));
    lost = result != MlirWalkResultInterrupt &&
           llvm::any_of(needed, [](PyOperationRef &op) { return !op->valid; });
    return lost ? MlirWalkResultInterrupt : result;
  };
  mlirOperationWalk(
      wrap(root),
      [](MlirOperation op, void *body) {
        return (*static_cast<decltype(guarded) *>(body))(op);
      },
      &guarded, order);
  if (lost)
    throw UsageError(
        "the callback of walk() erased an op that the walk has yet "
        "to finish with; list the ops first, and then erase them");
}

static void walk(MlirOperation op, MlirOperationWalkCallback callback,
                 void *data, MlirWalkOrder order) {
  if (!Frame::around(unwrap(op)))
    return walkOrRaise(unwrap(op), order, [&](Operation *next) {
      return callback(wrap(next), data);
    });
  walkHandles(unwrap(op), *handleOf(unwrap(op)).get(),
              order == MlirWalkPreOrder,
              [&](Operation *next) { return callback(wrap(next), data); });
}

static void walkSymbolTables(MlirOperation from, bool allUsesVisible,
                             void (*callback)(MlirOperation, bool, void *),
                             void *data) {
  std::vector<std::pair<PyOperationRef, bool>> tables;
  SymbolTable::walkSymbolTables(unwrap(from), allUsesVisible,
                                [&](Operation *op, bool visible) {
                                  tables.emplace_back(handleOf(op), visible);
                                });
  for (auto &[table, visible] : tables)
    if (table->valid)
      callback(table->get(), visible, data);
}

namespace {
/// Upstream indexes its lists through raw slots, from which a C++ exception
/// would end the process.
template <typename List, typename Index>
struct CatchingSlot {
  static inline PyObject *(*real)(PyObject *, Index);

  static PyObject *call(PyObject *list, Index index) {
    try {
      checkLength(*nb::inst_ptr<List>(list));
      if constexpr (std::is_same_v<List, PyOpOperandList> &&
                    std::is_pointer_v<Index>)
        if (nb::object operand = makeOperand(*nb::inst_ptr<List>(list), index))
          return operand.release().ptr();
      PyObject *element = real(list, index);
      // Upstream names the branch as the owner of its successor, which would
      // then seem to be erased with it.
      if constexpr (std::is_same_v<List, PyOpSuccessors>)
        if (element && nb::isinstance<PyBlock>(element))
          handles::reparent(unwrap(nb::inst_ptr<PyBlock>(element)->get()));
      return element;
    } catch (nb::python_error &error) {
      error.restore();
    } catch (const std::exception &error) {
      setUsageError(error.what());
    }
    return nullptr;
  }
  static void install(PyObject *(*&slot)(PyObject *, Index)) {
    real = std::exchange(slot, call);
  }
};
} // namespace

template <typename... Lists>
static void catchInSlots() {
  auto type = [](nb::handle type) { return (PyTypeObject *)type.ptr(); };
  (CatchingSlot<Lists, Py_ssize_t>::install(
       type(nb::type<Lists>())->tp_as_sequence->sq_item),
   ...);
  (CatchingSlot<Lists, PyObject *>::install(
       type(nb::type<Lists>())->tp_as_mapping->mp_subscript),
   ...);
}

void patches::checkReaders() {
#define CHECK_ARGUMENTS(FUNCTION) hook<FUNCTION>(#FUNCTION)
  CHECK_ARGUMENTS(mlirAsmStateCreateForValue);
  CHECK_ARGUMENTS(mlirBlockArgumentGetArgNumber);
  CHECK_ARGUMENTS(mlirBlockArgumentGetOwner);
  CHECK_ARGUMENTS(mlirBlockArgumentSetLocation);
  CHECK_ARGUMENTS(mlirBlockGetArgument);
  CHECK_ARGUMENTS(mlirBlockGetFirstOperation);
  CHECK_ARGUMENTS(mlirBlockGetNextInRegion);
  CHECK_ARGUMENTS(mlirBlockGetNumArguments);
  CHECK_ARGUMENTS(mlirBlockGetNumPredecessors);
  CHECK_ARGUMENTS(mlirBlockGetNumSuccessors);
  CHECK_ARGUMENTS(mlirBlockGetPredecessor);
  CHECK_ARGUMENTS(mlirBlockGetSuccessor);
  CHECK_ARGUMENTS(mlirBlockGetTerminator);
  CHECK_ARGUMENTS(mlirBlockPrint);
  CHECK_ARGUMENTS(mlirExecutionEngineCreate);
  CHECK_ARGUMENTS(mlirLoadIRDLDialects);
  CHECK_ARGUMENTS(mlirModuleGetBody);
  CHECK_ARGUMENTS(mlirModuleGetOperation);
  CHECK_ARGUMENTS(mlirOpResultGetOwner);
  CHECK_ARGUMENTS(mlirOpResultGetResultNumber);
  CHECK_ARGUMENTS(mlirOperationGetNextInBlock);
  CHECK_ARGUMENTS(mlirPDLResultListPushBackValue);
  CHECK_ARGUMENTS(mlirRegionGetFirstBlock);
  CHECK_ARGUMENTS(mlirValueDump);
  CHECK_ARGUMENTS(mlirValueGetContext);
  CHECK_ARGUMENTS(mlirValueGetFirstUse);
  CHECK_ARGUMENTS(mlirValueGetLocation);
  CHECK_ARGUMENTS(mlirValueGetType);
  CHECK_ARGUMENTS(mlirValueIsABlockArgument);
  CHECK_ARGUMENTS(mlirValueIsAOpResult);
  CHECK_ARGUMENTS(mlirValuePrint);
  CHECK_ARGUMENTS(mlirValuePrintAsOperand);
#undef CHECK_ARGUMENTS
  hook<readUse<mlirOpOperandGetNextUse>>("mlirOpOperandGetNextUse");
  hook<readUse<mlirOpOperandGetOperandNumber>>("mlirOpOperandGetOperandNumber");
  hook<readUse<mlirOpOperandGetOwner>>("mlirOpOperandGetOwner");
  hook<getParentOfBlock>("mlirBlockGetParentOperation");
  hook<getRegionOfBlock>("mlirBlockGetParentRegion");
  hook<getParentOperation>("mlirOperationGetParentOperation");
  hook<walk>("mlirOperationWalk");
  hook<walkSymbolTables>("mlirSymbolTableWalkSymbolTables");
  hook<getBlock>("mlirOperationGetBlock");
  catchInSlots<PyBlockArgumentList, PyBlockPredecessors, PyBlockSuccessors,
               PyOpOperandList, PyOpResultList, PyOpSuccessors, PyRegionList>();
}
