//===- Frame.cpp - The callback that is running ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Frame.h"

#include "bindings/patches/Handles.h"
#include "engine/rewrite/GuardedRewriter.h"
#include "engine/support/Ancestry.h"
#include "interpose/Interpose.h"

using namespace mlir;
using namespace lathe;

static thread_local Frame *innermostFrame = nullptr;

Frame::Frame(Operation *anchor, StringRef who, GuardedRewriter *rewriter)
    : anchor(anchor), top(topOf(anchor)), who(who), rewriter(rewriter),
      outer(std::exchange(innermostFrame, this)) {}

Frame::~Frame() {
  for (Operation *op : detached)
    handles::reinstate(op);
  innermostFrame = outer;
}

Frame *Frame::innermost() { return innermostFrame; }

Frame *Frame::around(Operation *op) {
  Frame *frame = op ? innermostFrame : nullptr;
  if (!frame)
    return nullptr;
  op = topOf(op);
  // A conversion keeps the blocks that it has erased outside all regions.
  if (op->getBlock() && !op->getBlock()->getParent())
    return frame;
  while (frame && frame->top != op)
    frame = frame->outer;
  return frame;
}

void Frame::checkNoneAround(Operation *op, StringRef what) {
  if (around(op))
    throw UsageError(what + " cannot run on IR that a callback is working on; "
                            "run it afterwards, or on a clone");
}

GuardedRewriter &Frame::getRewriter() const {
  if (!rewriter)
    check(misuse("it may not change the IR that it is asked about; do that in "
                 "a pattern"));
  return *rewriter;
}

void Frame::check(llvm::Error error) const {
  if (error)
    throw UsageError(who + ": " + llvm::toString(std::move(error)));
}

/// Whether anything in `loose` refers to the IR under `top`.
static bool usesIR(Operation *loose, Operation *top) {
  // Only a conversion has blocks that are in no op.
  auto isInIR = [&](Operation *owner) { return !owner || topOf(owner) == top; };
  auto check = [&](Operation *op) {
    bool found = llvm::any_of(op->getOperands(),
                              [&](Value value) {
                                return value && isInIR(ownerOf(value));
                              }) ||
                 llvm::any_of(op->getSuccessors(), [&](Block *block) {
                   return block && isInIR(block->getParentOp());
                 });
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  return loose->walk(check).wasInterrupted();
}

llvm::Error Frame::tieLooseEnds() {
  if (loose.empty() && detached.empty())
    return llvm::Error::success();
  std::string stray;
  for (Operation *op : std::exchange(loose, {})) {
    if (!usesIR(op, top))
      continue;
    stray = describe(op);
    rewriter->forgetDetached(op);
    noteUnknownChange();
    handles::destroy(op);
  }
  if (!stray.empty())
    return misuse("it built " + stray +
                  " from the IR's values but never inserted it");
  if (!detached.empty())
    return misuse("it detached an op and neither inserted nor erased it");
  return llvm::Error::success();
}

/// Those that were made outside all frames, unless they are isolated.
static auto &looseOps = *new llvm::SmallPtrSet<Operation *, 8>;

void Frame::noteLoose(Operation *op) {
  if (innermostFrame)
    innermostFrame->loose.push_back(op);
  else if (op->getNumOperands() ||
           !op->hasTrait<OpTrait::IsIsolatedFromAbove>())
    looseOps.insert(op);
}

void Frame::checkNoLooseUser(Operation *op) {
  Operation *top = topOf(op);
  for (Operation *loose : looseOps)
    if (loose != top && !loose->getBlock() && usesIR(loose, top))
      throw UsageError(describe(loose) + " uses values of this IR but is in "
                                         "no block; insert or erase it first");
}

void Frame::forgetLoose(Operation *op) {
  looseOps.erase(op);
  for (Frame *frame = innermostFrame; frame; frame = frame->outer)
    llvm::erase(frame->loose, op);
}

ForeignDriver::ForeignDriver(Operation *op, StringRef what,
                             bool mayUseThreads) {
  Frame::checkNoneAround(op, what);
  hasEnteredExtension = true;
  wasOneThread = setOneThread(true);
  setOneThread(wasOneThread || !mayUseThreads);
}

ForeignDriver::~ForeignDriver() {
  setOneThread(wasOneThread);
  handles::catchUp();
}
