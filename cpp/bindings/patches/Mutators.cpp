//===- Mutators.cpp - The changes that mlir.ir makes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Outside callbacks, and for other IR, each hook does what the C API does.

#include "bindings/patches/Frame.h"
#include "bindings/patches/Patches.h"
#include "engine/analysis/Changes.h"
#include "engine/rewrite/GuardedRewriter.h"
#include "engine/support/Ancestry.h"
#include "engine/tools/CallbackPass.h"

#include "mlir-c/Dialect/Linalg.h"
#include "mlir-c/Dialect/Transform/Interpreter.h"
#include "mlir-c/Pass.h"
#include "mlir-c/Rewrite.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::patches;

/// A conversion keeps the blocks that it has erased, and their arguments lead
/// to them.
static Operation *parentOf(Block *block) {
  if (!block->getParent())
    throw UsageError("this block has been erased or replaced");
  return block->getParentOp();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static void checkIngredients(const MlirOperationState &state) {
  MLIRContext *context = unwrap(state.location).getContext();
  auto checkContext = [&](auto ingredient, StringRef noun) {
    if (Frame::innermost() && ingredient.getContext() != context)
      throw UsageError(noun + " for '" + unwrap(state.name) +
                       "' belongs to another context");
  };
  for (MlirValue operand : ArrayRef(state.operands, state.nOperands)) {
    handles::checkLive(operand.ptr);
    checkContext(unwrap(operand), "an operand");
  }
  for (MlirBlock successor : ArrayRef(state.successors, state.nSuccessors))
    handles::checkLive(successor.ptr);
  for (MlirType type : ArrayRef(state.results, state.nResults))
    checkContext(unwrap(type), "a result type");
  for (MlirNamedAttribute named : ArrayRef(state.attributes, state.nAttributes))
    checkContext(unwrap(named.attribute), "an attribute");
}

static MlirOperation noteLoose(MlirOperation op) {
  if (op.ptr)
    Frame::noteLoose(unwrap(op));
  return op;
}

static MlirOperation createOp(MlirOperationState *state) {
  // The C API takes these arrays over, so a refusal has to free them.
  llvm::scope_exit discard([&] {
    llvm::for_each(ArrayRef(state->regions, state->nRegions),
                   mlirRegionDestroy);
    for (void *array : std::initializer_list<void *>{
             state->results, state->operands, state->regions, state->successors,
             state->attributes})
      free(array);
  });
  checkIngredients(*state);
  discard.release();
  return noteLoose(mlirOperationCreate(state));
}

static MlirOperation cloneOp(MlirOperation op) {
  return noteLoose(mlirOperationClone(op));
}

void patches::placeOp(Operation *op, Block *block, Operation *before) {
  // An insertion point keeps its block when its op moves to another.
  if (before)
    block = before->getBlock();
  if (!block)
    throw UsageError("nothing can be put next to an op that is in no block");
  Frame *frame = Frame::around(parentOf(block));
  if (!frame)
    frame = Frame::around(op);

  OpBuilder::InsertPoint previous(op->getBlock(), op->getIterator());
  Block::iterator position = before ? before->getIterator() : block->end();
  if (frame) {
    GuardedRewriter &rewriter = frame->getRewriter();
    frame->check(op->getBlock() ? rewriter.moveOp(op, block, before)
                                : rewriter.insert(op, block, before));
    llvm::erase(frame->detached, op);
  } else if (op->getBlock()) {
    orThrow(checkPassMayRemove(op));
    op->moveBefore(block, position);
  } else {
    block->getOperations().insert(position, op);
  }
  if (!frame)
    changeListener().notifyOperationInserted(op, previous);
  Frame::forgetLoose(op);
}

static void insertOp(MlirBlock block, MlirOperation before, MlirOperation op) {
  placeOp(unwrap(op), unwrap(block), unwrap(before));
}

static void appendOp(MlirBlock block, MlirOperation op) {
  placeOp(unwrap(op), unwrap(block), nullptr);
}

static void moveOpBefore(MlirOperation op, MlirOperation other) {
  placeOp(unwrap(op), nullptr, unwrap(other));
  handles::reinstate(unwrap(op));
}

static void moveOpAfter(MlirOperation op, MlirOperation other) {
  Block *block = unwrap(other)->getBlock();
  placeOp(unwrap(op), block, block ? unwrap(other)->getNextNode() : nullptr);
  handles::reinstate(unwrap(op));
}

static void detachOp(MlirOperation op) {
  orThrow(checkPassMayRemove(unwrap(op)));
  Frame *frame = Frame::around(unwrap(op));
  if (!frame) {
    noteUnknownChange();
    Frame::noteLoose(unwrap(op));
    return mlirOperationRemoveFromParent(op);
  }
  frame->check(frame->getRewriter().checkRemovable(unwrap(op)));
  frame->detached.push_back(unwrap(op));
}

static void eraseOutsideFrames(Operation *op) {
  orThrow(checkPassMayRemove(op));
  if (!op->use_empty() && !handles::inDestructor()) {
    auto users = llvm::filter_to_vector(
        op->getUsers(), [&](Operation *user) { return !op->isAncestor(user); });
    if (!users.empty())
      throw UsageError("cannot erase " + describe(op) +
                       ": it is still used by " + describe(users));
  }
  if (Frame *frame = Frame::innermost(); frame && !frame->isReadOnly())
    frame->getRewriter().forgetDetached(op);
  Frame::forgetLoose(op);
  changeListener().notifyOperationErased(op);
  handles::destroy(op);
}

void patches::eraseOp(MlirOperation handle) {
  Operation *op = unwrap(handle);
  try {
    if (Frame *frame = Frame::around(op))
      frame->check(frame->getRewriter().eraseOp(op));
    else
      eraseOutsideFrames(op);
  } catch (const UsageError &) {
    // An op that was detached and dropped stays listed in its frame.
    if (handles::inDestructor())
      return;
    handles::reinstate(op);
    throw;
  }
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

static void place(Block *block, Region *region, Block *before) {
  Frame *frame = Frame::around(region->getParentOp());
  if (!frame)
    frame = Frame::around(block->getParentOp());
  if (frame && block->getParent())
    return frame->check(frame->getRewriter().moveBlock(block, region, before));
  if (frame) {
    std::unique_ptr<Block> refused(block);
    frame->check(frame->getRewriter().insert(block, region, before));
    return (void)refused.release();
  }
  region->getBlocks().insert(before ? before->getIterator() : region->end(),
                             block);
  changeListener().notifyBlockInserted(block, nullptr, {});
}

static void appendBlock(MlirRegion region, MlirBlock block) {
  place(unwrap(block), unwrap(region), nullptr);
}

static void insertBlockAt(MlirRegion region, intptr_t index, MlirBlock block) {
  auto before = std::next(unwrap(region)->begin(), index);
  place(unwrap(block), unwrap(region),
        before == unwrap(region)->end() ? nullptr : &*before);
}

static void insertBlockBefore(MlirRegion region, MlirBlock before,
                              MlirBlock block) {
  place(unwrap(block), unwrap(region), unwrap(before));
}

static void insertBlockAfter(MlirRegion region, MlirBlock after,
                             MlirBlock block) {
  place(unwrap(block), unwrap(region), unwrap(after)->getNextNode());
}

/// Upstream only detaches a block to append it at once, which is then a move.
static void detachBlock(MlirBlock block) {
  if (!unwrap(block)->empty())
    orThrow(checkPassMayRemove(&unwrap(block)->front()));
  if (Frame::around(unwrap(block)->getParentOp()))
    return;
  mlirBlockDetach(block);
  noteUnknownChange();
}

/// linalg builds the body in place. It is taken out again to be inserted.
static void fillLinalgRegion(MlirOperation handle) {
  Operation *op = unwrap(handle);
  if (op->getNumRegions() != 1 || !op->getRegion(0).empty())
    throw UsageError(describe(op) + " does not have one empty region to fill");
  mlirLinalgFillBuiltinNamedOpRegion(handle);
  Region &region = op->getRegion(0);
  place(region.getBlocks().remove(region.begin()), &region, nullptr);
}

//===----------------------------------------------------------------------===//
// Changes in place
//===----------------------------------------------------------------------===//

void patches::updateOp(Operation *op, function_ref<void()> change) {
  Frame *frame = Frame::around(op);
  if (frame && !(frame->isReadOnly() && op == frame->anchor)) {
    frame->check(frame->getRewriter().changeDirectly(op, change));
  } else {
    change();
    // A folder says so by what it returns, but a guard has no way to.
    if (Run *run = frame ? Run::current() : nullptr;
        run && run->isInUserPattern())
      run->notifyUnreported(op);
  }
  changeListener().notifyOperationModified(op);
}

/// Refuses to let `op` refer to a value, a block, a type or an attribute that
/// has no place in its IR.
template <typename T>
static void checkBelongs(Operation *op, T thing) {
  Frame *frame = Frame::around(op);
  if (!frame)
    return;
  if constexpr (llvm::is_one_of<T, Value, Block *>::value) {
    if (!frame->isReadOnly())
      frame->check(frame->getRewriter().checkUsable(thing));
  } else if (thing.getContext() != op->getContext()) {
    frame->check(
        misuse("what it gave " + describe(op) + " belongs to another context"));
  }
}

static void setUse(OpOperand &use, Value value) {
  checkBelongs(use.getOwner(), value);
  updateOp(use.getOwner(), [&] { use.set(value); });
}

static void setOperand(MlirOperation op, intptr_t index, MlirValue value) {
  if (index < 0 || index >= unwrap(op)->getNumOperands())
    throw nb::index_error("operand index out of range");
  setUse(unwrap(op)->getOpOperand(index), unwrap(value));
}

static void replaceUsesOfWith(MlirOperation op, MlirValue from, MlirValue to) {
  for (OpOperand &use : unwrap(op)->getOpOperands())
    if (use.get() == unwrap(from))
      setUse(use, unwrap(to));
}

static void replaceAllUsesExcept(MlirValue from, MlirValue to, intptr_t count,
                                 MlirOperation *exceptions) {
  for (OpOperand &use : llvm::make_early_inc_range(unwrap(from).getUses()))
    if (llvm::none_of(ArrayRef(exceptions, count), [&](MlirOperation op) {
          return unwrap(op) == use.getOwner();
        }))
      setUse(use, unwrap(to));
}

static void replaceAllUses(MlirValue from, MlirValue to) {
  Operation *owner = ownerOf(unwrap(from));
  Frame *frame = owner ? Frame::around(owner) : Frame::innermost();
  if (frame && !frame->isReadOnly() && frame->getRewriter().erasesLazily())
    return frame->check(frame->getRewriter().replaceUses(
        unwrap(from), unwrap(to), std::nullopt));
  replaceAllUsesExcept(from, to, 0, nullptr);
}

static void setSuccessor(MlirOperation op, intptr_t index, MlirBlock block) {
  if (index < 0 || index >= unwrap(op)->getNumSuccessors())
    throw nb::index_error("successor index out of range");
  checkBelongs(unwrap(op), unwrap(block));
  updateOp(unwrap(op), [&] { mlirOperationSetSuccessor(op, index, block); });
}

static void setAttribute(MlirOperation op, MlirStringRef name,
                         MlirAttribute value) {
  checkBelongs(unwrap(op), unwrap(value));
  updateOp(unwrap(op),
           [&] { mlirOperationSetAttributeByName(op, name, value); });
}

static bool removeAttribute(MlirOperation op, MlirStringRef name) {
  bool removed = false;
  updateOp(unwrap(op),
           [&] { removed = mlirOperationRemoveAttributeByName(op, name); });
  return removed;
}

static void setType(MlirValue value, MlirType type) {
  Operation *owner = ownerOf(unwrap(value));
  if (!owner)
    owner = parentOf(unwrap(value).getParentBlock());
  checkBelongs(owner, unwrap(type));
  updateOp(owner, [&] { mlirValueSetType(value, type); });
  // The users are no longer what they were either.
  if (Frame *frame = Frame::around(owner); frame && !frame->isReadOnly())
    frame->getRewriter().noteRetyped(unwrap(value));
}

static void checkArgumentChange(Block *block, bool adding) {
  Frame *frame = Frame::around(parentOf(block));
  if (frame && !frame->isReadOnly())
    frame->check(frame->getRewriter().checkArgumentChange(adding));
}

static MlirValue addArgument(MlirBlock block, MlirType type, MlirLocation loc) {
  checkArgumentChange(unwrap(block), /*adding=*/true);
  Operation *owner = unwrap(block)->getParentOp();
  MlirValue argument;
  checkBelongs(owner, unwrap(type));
  updateOp(owner, [&] { argument = mlirBlockAddArgument(block, type, loc); });
  return argument;
}

static void eraseArgument(MlirBlock handle, unsigned index) {
  Block *block = unwrap(handle);
  if (index >= block->getNumArguments())
    throw nb::index_error("argument index out of range");
  checkArgumentChange(block, /*adding=*/false);
  BlockArgument argument = block->getArgument(index);
  if (!argument.use_empty())
    throw UsageError("cannot erase a block argument that is still used by " +
                     describe(llvm::to_vector(argument.getUsers())));
  updateOp(block->getParentOp(), [&] { block->eraseArgument(index); });
  // No listener can be told that a value has gone.
  noteUnknownChange();
}

//===----------------------------------------------------------------------===//
// Other drivers, which change IR and tell no listener of ours
//===----------------------------------------------------------------------===//

namespace {
/// Calls `Function` unless a callback is working on its argument `Index`.
template <auto Function, unsigned Index>
struct Fenced;
template <typename Result, typename... Arguments,
          Result (*Function)(Arguments...), unsigned Index>
struct Fenced<Function, Index> {
  static inline const char *what;

  static Result call(Arguments... arguments) {
    ForeignDriver driver(unwrap(std::get<Index>(std::tie(arguments...))), what);
    return Function(arguments...);
  }
};
} // namespace

/// MLIR takes the module over, and so would free it under its `ir.Module`.
static MlirPDLPatternModule takeCopyOfModule(MlirModule module) {
  return mlirPDLPatternModuleFromModule(wrap(unwrap(module).clone()));
}

void patches::routeMutators() {
  hook<createOp>("mlirOperationCreate");
  hook<cloneOp>("mlirOperationClone");
  hook<insertOp>("mlirBlockInsertOwnedOperationBefore");
  hook<appendOp>("mlirBlockAppendOwnedOperation");
  hook<moveOpBefore>("mlirOperationMoveBefore");
  hook<moveOpAfter>("mlirOperationMoveAfter");
  hook<detachOp>("mlirOperationRemoveFromParent");
  hook<eraseOp>("mlirOperationDestroy");

  hook<appendBlock>("mlirRegionAppendOwnedBlock");
  hook<insertBlockAt>("mlirRegionInsertOwnedBlock");
  hook<insertBlockBefore>("mlirRegionInsertOwnedBlockBefore");
  hook<insertBlockAfter>("mlirRegionInsertOwnedBlockAfter");
  hook<detachBlock>("mlirBlockDetach");
  hook<fillLinalgRegion>("mlirLinalgFillBuiltinNamedOpRegion");

  hook<setOperand>("mlirOperationSetOperand");
  hook<replaceUsesOfWith>("mlirOperationReplaceUsesOfWith");
  hook<replaceAllUses>("mlirValueReplaceAllUsesOfWith");
  hook<replaceAllUsesExcept>("mlirValueReplaceAllUsesExcept");
  hook<setSuccessor>("mlirOperationSetSuccessor");
  hook<setAttribute>("mlirOperationSetAttributeByName");
  hook<removeAttribute>("mlirOperationRemoveAttributeByName");
  hook<setType>("mlirValueSetType");
  hook<setType>("mlirBlockArgumentSetType");
  hook<addArgument>("mlirBlockAddArgument");
  hook<eraseArgument>("mlirBlockEraseArgument");

#define FENCE(FUNCTION, INDEX, WHAT)                                           \
  Fenced<FUNCTION, INDEX>::what = WHAT;                                        \
  hook<Fenced<FUNCTION, INDEX>::call>(#FUNCTION)
  FENCE(mlirApplyPatternsAndFoldGreedily, 0, "a driver");
  FENCE(mlirApplyPatternsAndFoldGreedilyWithOp, 0, "a driver");
  FENCE(mlirWalkAndApplyPatterns, 0, "a driver");
  FENCE(mlirPassManagerRunOnOp, 1, "a pass manager");
  FENCE(mlirTransformApplyNamedSequence, 0, "the transform interpreter");
  FENCE(mlirMergeSymbolsIntoFromClone, 0, "copy_symbols_and_merge_into");
  FENCE(mlirRewriterBaseEraseOp, 1, "upstream's rewriter");
  FENCE(mlirRewriterBaseReplaceOpWithOperation, 1, "upstream's rewriter");
  FENCE(mlirRewriterBaseReplaceOpWithValues, 1, "upstream's rewriter");
#undef FENCE
  hook<takeCopyOfModule>("mlirPDLPatternModuleFromModule");
}
