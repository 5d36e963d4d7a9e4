//===- Preconditions.cpp - What GuardedRewriter checks --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/GuardedRewriter.h"

#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"
#include "engine/tools/CallbackPass.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;
using llvm::Error;

/// Whether `op` is `contents` or lies within it. None of these climbs through a
/// region that is in no op.
static bool holds(Operation *contents, Operation *op) {
  return contents->isAncestor(op);
}
static bool holds(Block *contents, Operation *op) {
  return contents->findAncestorOpInBlock(*op);
}
static bool holds(Region *contents, Operation *op) {
  return contents->findAncestorOpInRegion(*op);
}

template <typename T>
static bool holds(T *contents, Block *block) {
  const void *self = contents;
  return block == self || block->getParent() == self ||
         (block->getParentOp() && holds(contents, block->getParentOp()));
}

template <typename T>
static bool holds(T *contents, Value value) {
  Operation *producer = value.getDefiningOp();
  return producer ? holds(contents, producer)
                  : holds(contents, value.getParentBlock());
}

static unsigned heightOf(Operation *op);
static unsigned heightOf(Block *block) {
  unsigned height = 0;
  for (Operation &op : *block)
    height = std::max(height, heightOf(&op));
  return height;
}
static unsigned heightOf(Region *region) {
  unsigned height = 0;
  for (Block &block : *region)
    height = std::max(height, heightOf(&block));
  return height;
}
static unsigned heightOf(Operation *op) {
  unsigned height = 0;
  for (Region &region : op->getRegions())
    height = std::max(height, 1 + heightOf(&region));
  return height;
}

static Error foreign(const Twine &what, MLIRContext *context, Operation *top) {
  if (context != top->getContext())
    return misuse(what + " belongs to another context");
  return misuse(what + " is not part of the IR that is being rewritten: it is "
                       "in another module, or was never inserted");
}

bool GuardedRewriter::isNew(Operation *op) const {
  for (; op; op = op->getParentOp())
    if (created.contains(op))
      return true;
  return false;
}

bool GuardedRewriter::isInIR(Operation *op) const {
  // Most are beside the root, which saves the climb.
  bool isBeside = root && op->getBlock() && op->getBlock() == root->getBlock();
  return isBeside || topOf(op) == top;
}

Error GuardedRewriter::checkUsable(Value value) const {
  Operation *owner = ownerOf(value);
  if (owner && isInIR(owner))
    return Error::success();
  return foreign(value.getDefiningOp() ? "the result of " + describe(owner)
                                       : "the block argument",
                 value.getContext(), top);
}

Error GuardedRewriter::checkUsable(Block *block) const {
  Operation *owner = block->getParentOp();
  if (owner && isInIR(owner))
    return Error::success();
  return foreign("the block", (owner ? owner : top)->getContext(), top);
}

Error GuardedRewriter::checkChangeable(Operation *op) const {
  if (TemporaryParent::is(op))
    return misuse("nothing can be inserted next to the top-level op; move the "
                  "insertion point into it");
  if (!isInIR(op))
    return foreign(describe(op), op->getContext(), top);
  if (run && run->isAtomic() &&
      llvm::none_of(run->getRoots(),
                    [&](Operation *root) { return root->isAncestor(op); }))
    return misuse("a change to " + describe(op) +
                  " could not be undone, since it lies outside the op that "
                  "this atomic run was given; run on an op around both");
  return Error::success();
}

Error GuardedRewriter::checkRemovable(Operation *op) const {
  if (!isInIR(op))
    return foreign(describe(op), op->getContext(), top);
  if (isTopLevel(op) ||
      (run && llvm::any_of(run->getPinnedOps(), [&](Operation *pin) {
         return op->isAncestor(pin);
       })))
    return misuse(describe(op) +
                  " is the top-level op of this run, or is around it, so it "
                  "may only change in place");
  if (Error error = checkPassMayRemove(op))
    return error;
  if (llvm::any_of(modifying, [&](Operation *o) { return op->isAncestor(o); }))
    return misuse("cannot erase or move " + describe(op) +
                  " inside modify_in_place");
  return checkChangeable(op->getParentOp());
}

Error GuardedRewriter::checkRemovable(Block *block) const {
  auto isInside = [&](Operation *op) { return holds(block, op); };
  if (run && llvm::any_of(run->getPinnedOps(), isInside))
    return misuse("this block holds the top-level op of the run");
  if (llvm::any_of(modifying, isInside))
    return misuse("this block holds an op that is inside modify_in_place");
  return checkBlocksChangeable(block->getParentOp());
}

template <typename T>
Error GuardedRewriter::checkFits(T *contents, Operation *parent) const {
  if (Error error = checkChangeable(parent))
    return error;
  if (holds(contents, parent))
    return misuse("cannot move IR into itself");
  unsigned depth = heightOf(contents);
  topOf(parent, &depth);
  return depth >= kMaxDepth ? tooDeep() : Error::success();
}

template <typename T>
Error GuardedRewriter::checkNewUses(T *contents) const {
  Error result = Error::success();
  auto fails = [&](Error error) {
    (void)!result;
    result = std::move(error);
    return !!result;
  };
  contents->walk([&](Operation *op) {
    if (op->getContext() != top->getContext())
      fails(foreign(describe(op), op->getContext(), top));
    for (Value operand : op->getOperands())
      if (!result && !holds(contents, operand))
        fails(checkUsable(operand));
    for (Block *successor : op->getSuccessors())
      if (!result && !holds(contents, successor))
        fails(checkUsable(successor));
    return result ? WalkResult::interrupt() : WalkResult::advance();
  });
  return result;
}

template <typename T>
Error GuardedRewriter::checkErasable(T *contents) const {
  llvm::SetVector<Operation *> users;
  auto addOutsiders = [&](auto &&candidates) {
    for (Operation *user : candidates)
      if (!holds(contents, user) && !isErased(user))
        users.insert(user);
  };
  contents->walk([&](Operation *op) {
    // The users of an op that goes lazily may yet go too.
    if (static_cast<void *>(op) != contents || !erasesLazily())
      addOutsiders(op->getUsers());
  });
  contents->walk([&](Block *block) {
    addOutsiders(block->getUsers());
    for (BlockArgument argument : block->getArguments())
      addOutsiders(argument.getUsers());
  });
  if constexpr (std::is_same_v<T, Block>)
    for (Operation *user : contents->getUsers())
      if (!isErased(user))
        users.insert(user);
  if (users.empty())
    return Error::success();

  std::string what = "this block";
  if constexpr (std::is_same_v<T, Operation>)
    what = describe(contents);
  else if constexpr (std::is_same_v<T, Region>)
    what = "the body of " + describe(contents->getParentOp());
  return misuse("cannot erase " + what + ": it is still used by " +
                describe(users.getArrayRef()) +
                "; replace it, or erase its users first");
}

#define INSTANTIATE(T)                                                         \
  template Error GuardedRewriter::checkFits(T *, Operation *) const;           \
  template Error GuardedRewriter::checkNewUses(T *) const;                     \
  template Error GuardedRewriter::checkErasable(T *) const;
INSTANTIATE(Operation)
INSTANTIATE(Block)
INSTANTIATE(Region)
