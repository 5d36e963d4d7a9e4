//===- GuardedRewriter.cpp - A rewriter that refuses slips ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/GuardedRewriter.h"

#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace lathe;
using llvm::Error;

#define CHECK(EXPRESSION)                                                      \
  if (Error error = EXPRESSION)                                                \
  return error

static Block::iterator position(Block *block, Operation *before) {
  return before ? before->getIterator() : block->end();
}

static Region::iterator position(Region *region, Block *before) {
  return before ? before->getIterator() : region->end();
}

GuardedRewriter::GuardedRewriter(RewriterBase &rewriter, Operation *root,
                                 HandleListener &handles)
    : rewriter(rewriter), handles(handles), run(Run::current()), root(root),
      top(topOf(root)), rootLoc(root->getLoc()) {
  if (run && topOf(run->getRoots().front()) != top)
    run = nullptr;
}

GuardedRewriter::~GuardedRewriter() = default;

std::unique_ptr<GuardedRewriter> lathe::makeGuard(PatternRewriter &rewriter,
                                                  Operation *root,
                                                  HandleListener &handles) {
  if (Run *run = Run::current())
    return run->getPolicy().makeGuard(rewriter, root, handles);
  return std::make_unique<GuardedRewriter>(rewriter, root, handles);
}

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

void GuardedRewriter::announce(Operation *op) {
  created.insert(op);
  if (OpBuilder::Listener *listener = rewriter.getListener())
    listener->notifyOperationInserted(op, {});
  for (Region &region : op->getRegions())
    for (Block &block : region)
      announce(&block);
}

void GuardedRewriter::announce(Block *block) {
  if (OpBuilder::Listener *listener = rewriter.getListener())
    listener->notifyBlockInserted(block, nullptr, {});
  for (Operation &op : *block)
    announce(&op);
}

Error GuardedRewriter::insert(Operation *op, Block *block, Operation *before) {
  CHECK(checkFits(op, block->getParentOp()));
  CHECK(checkNewUses(op));
  block->getOperations().insert(position(block, before), op);
  announce(op);
  return Error::success();
}

Error GuardedRewriter::insert(Block *block, Region *region, Block *before) {
  CHECK(checkBlocksChangeable(region->getParentOp()));
  CHECK(checkFits(block, region->getParentOp()));
  CHECK(checkNewUses(block));
  noteChange(region->getParentOp());
  region->getBlocks().insert(position(region, before), block);
  announce(block);
  return Error::success();
}

Error GuardedRewriter::cloneRegion(Region *source, Region *region,
                                   Block *before, IRMapping &mapping) {
  CHECK(checkBlocksChangeable(region->getParentOp()));
  if (source == region)
    return misuse("cannot clone a region into itself");
  Region copy;
  source->cloneInto(&copy, mapping);
  CHECK(checkFits(&copy, region->getParentOp()));
  CHECK(checkNewUses(&copy));
  noteChange(region->getParentOp());
  auto blocks = llvm::to_vector(llvm::make_pointer_range(copy));
  region->getBlocks().splice(position(region, before), copy.getBlocks());
  for (Block *block : blocks)
    announce(block);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Replacing and erasing
//===----------------------------------------------------------------------===//

template <typename T>
void GuardedRewriter::release(T *contents) {
  // MLIR erases users before definers, and asserts if the IR does not allow it.
  // Nothing outside uses these values, so the order need not matter.
  bool unlink = !erasesLazily();
  contents->walk([&](Operation *op) {
    handles.willErase(op);
    if (!unlink)
      handles.suspend(op);
    created.erase(op);
    if (op == root)
      root = nullptr;
    if (unlink && static_cast<void *>(op) != contents)
      op->dropAllUses();
  });
  contents->walk([&](Block *block) {
    if (!unlink)
      return handles.suspend(block);
    for (BlockArgument argument : block->getArguments())
      argument.dropAllUses();
  });
}

void GuardedRewriter::willErase(Operation *op) {
  noteChange(op);
  release(op);
}

Error GuardedRewriter::checkReplaceable(Operation *op, size_t numReplacements,
                                        ValueRange values) {
  CHECK(checkRemovable(op));
  if (numReplacements != op->getNumResults())
    return misuse(describe(op) + " has " + Twine(op->getNumResults()) +
                  " results, so it cannot be replaced with " +
                  Twine(numReplacements) + " values");
  for (Value value : values) {
    CHECK(checkUsable(value));
    if (value.getDefiningOp() == op)
      return misuse("cannot replace " + describe(op) +
                    " with itself; to update it, use modify_in_place");
    if (op->getNumRegions() && ownerOf(value) && op->isAncestor(ownerOf(value)))
      return misuse("cannot replace " + describe(op) +
                    " with a value from inside it; move or inline that first");
  }
  for (Region &region : op->getRegions())
    CHECK(checkErasable(&region));
  return Error::success();
}

Error GuardedRewriter::replaceOp(Operation *op, ValueRange values) {
  CHECK(checkReplaceable(op, values.size(), values));
  willErase(op);
  rewriter.replaceOp(op, values);
  return Error::success();
}

Error GuardedRewriter::eraseOp(Operation *op) {
  CHECK(checkRemovable(op));
  CHECK(checkErasable(op));
  willErase(op);
  if (!erasesLazily())
    op->dropAllUses();
  rewriter.eraseOp(op);
  return Error::success();
}

Error GuardedRewriter::eraseBlock(Block *block) {
  CHECK(checkRemovable(block));
  CHECK(checkErasable(block));
  noteChange(block->getParentOp());
  release(block);
  rewriter.eraseBlock(block);
  return Error::success();
}

Error GuardedRewriter::replaceUses(Value from, Value to,
                                   std::optional<ArrayRef<OpOperand *>> uses) {
  CHECK(checkUsable(from));
  CHECK(checkUsable(to));
  if (from == to)
    return Error::success();
  for (OpOperand &use : from.getUses())
    if (!uses || llvm::is_contained(*uses, &use))
      noteChange(use.getOwner());
  if (!uses)
    rewriter.replaceAllUsesWith(from, to);
  else
    for (OpOperand *use : *uses)
      rewriter.modifyOpInPlace(use->getOwner(), [&] { use->set(to); });
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Moving
//===----------------------------------------------------------------------===//

Error GuardedRewriter::moveOp(Operation *op, Block *block, Operation *before) {
  CHECK(checkRemovable(op));
  CHECK(checkFits(op, block->getParentOp()));
  if (op == before)
    return Error::success();
  noteChange(op);
  rewriter.moveOpBefore(op, block, position(block, before));
  return Error::success();
}

Error GuardedRewriter::moveBlock(Block *block, Region *region, Block *before) {
  CHECK(checkRemovable(block));
  CHECK(checkBlocksChangeable(region->getParentOp()));
  CHECK(checkFits(block, region->getParentOp()));
  if (block == before)
    return Error::success();
  noteChange(block->getParentOp());
  noteChange(region->getParentOp());
  rewriter.moveBlockBefore(block, region, position(region, before));
  return Error::success();
}

Error GuardedRewriter::inlineRegion(Region *source, Region *region,
                                    Block *before) {
  if (source == region)
    return misuse("cannot inline a region into itself");
  CHECK(checkBlocksChangeable(region->getParentOp()));
  CHECK(checkFits(source, region->getParentOp()));
  for (Block &block : *source)
    CHECK(checkRemovable(&block));
  while (!source->empty())
    llvm::cantFail(moveBlock(&source->front(), region, before));
  return Error::success();
}

llvm::Expected<Block *> GuardedRewriter::splitBlock(Block *block,
                                                    Operation *before) {
  CHECK(checkBlocksChangeable(block->getParentOp()));
  if (before && before->getBlock() != block)
    return misuse(describe(before) + " is not in the block to split");
  noteChange(block->getParentOp());
  return rewriter.splitBlock(block, position(block, before));
}

Error GuardedRewriter::inlineBlock(Block *source, Block *block,
                                   Operation *before, ValueRange arguments) {
  if (source == block)
    return misuse("cannot inline a block into itself");
  CHECK(checkRemovable(source));
  CHECK(checkFits(source, block->getParentOp()));
  if (arguments.size() != source->getNumArguments())
    return misuse("the block has " + Twine(source->getNumArguments()) +
                  " arguments, but " + Twine(arguments.size()) +
                  " values were given for them");
  for (Value value : arguments) {
    CHECK(checkUsable(value));
    if (llvm::is_contained(source->getArguments(), value))
      return misuse("cannot replace a block's argument with one of its own");
  }
  if (!erasesLazily()) {
    if (!source->use_empty())
      return misuse("cannot inline a block that " +
                    describe(*source->user_begin()) + " still branches to");
    if (!(before ? source : block)->hasNoSuccessors())
      return misuse("inlining this block would leave ops after a branch; erase "
                    "the branch first");
  }
  noteChange(source->getParentOp());
  noteChange(block->getParentOp());
  if (erasesLazily())
    handles.suspend(source);
  rewriter.inlineBlockBefore(source, block, position(block, before), arguments);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Changing in place
//===----------------------------------------------------------------------===//

Error GuardedRewriter::startModification(Operation *op) {
  CHECK(checkChangeable(op));
  noteChange(op);
  modifying.push_back(op);
  rewriter.startOpModification(op);
  return Error::success();
}

Error GuardedRewriter::finishModification(Operation *op) {
  auto open = llvm::find(modifying, op);
  if (open == modifying.end())
    return misuse("no modification of this op is under way");
  modifying.erase(open);
  rewriter.finalizeOpModification(op);
  return Error::success();
}

Error GuardedRewriter::changeDirectly(Operation *op,
                                      function_ref<void()> change) {
  CHECK(checkChangeable(op));
  if (isBeingModified(op))
    change();
  else if (created.contains(op))
    rewriter.modifyOpInPlace(op, change);
  else
    changeUnannounced(op, change);
  return Error::success();
}

void GuardedRewriter::changeUnannounced(Operation *op,
                                        function_ref<void()> change) {
  change();
  if (run)
    run->notifyUnreported(op);
}

void GuardedRewriter::noteRetyped(Value value) {
  if (run && !erasesLazily())
    for (Operation *user : value.getUsers())
      static_cast<RewriterBase::Listener *>(run)->notifyOperationModified(user);
}

void GuardedRewriter::forgetDetached(Operation *op) {
  // Replacing one of its operands has made the op known to the observers.
  if (!run || !changed || erasesLazily())
    return;
  RewriterBase::Listener &listener = *run;
  op->walk([&](Operation *nested) {
    for (Region &region : nested->getRegions())
      for (Block &block : region)
        listener.notifyBlockErased(&block);
    listener.notifyOperationErased(nested);
  });
}

//===----------------------------------------------------------------------===//
// Ending
//===----------------------------------------------------------------------===//

void GuardedRewriter::decline(StringRef reason) {
  declined = true;
  if (!reason.empty())
    (void)rewriter.notifyMatchFailure(rootLoc, reason);
}

Error GuardedRewriter::finish() {
  if (!modifying.empty()) {
    std::string op = describe(modifying.back());
    while (!modifying.empty())
      llvm::cantFail(finishModification(modifying.back()));
    return misuse("it returned inside the modification of " + op);
  }
  if (changed && declined)
    return misuse("it changed the IR and then declined; make sure of the match "
                  "before the first change");
  if (changed || created.empty())
    return Error::success();

  auto built = llvm::filter_to_vector(created.get(), [&](Operation *op) {
    return !created.contains(op->getParentOp());
  });
  auto isWanted = [&](Operation *op) {
    return llvm::any_of(op->getUsers(),
                        [&](Operation *user) { return !isNew(user); }) ||
           (!declined && !wouldOpBeTriviallyDead(op));
  };
  if (!declined && llvm::any_of(built, isWanted))
    return Error::success();

  std::string list = describe(built);
  if (llvm::none_of(built, isWanted))
    for (Operation *op : llvm::reverse(built))
      if (created.contains(op))
        llvm::consumeError(eraseOp(op));
  return misuse("it built " + list + " and then " +
                (declined ? "declined" : "returned without using them") +
                "; make sure of the match before building anything");
}
