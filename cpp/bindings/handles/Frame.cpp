//===- Frame.cpp - The callback that is running ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/handles/Frame.h"

#include "bindings/handles/Handles.h"
#include "engine/run/Ancestry.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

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
  if (frame)
    for (op = topOf(op); frame && frame->top != op;)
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

void Frame::checkNothingDetached() {
  if (!detached.empty())
    check(misuse("it detached an op and neither inserted nor erased it"));
}

void Frame::willErase(Operation *op) {
  llvm::erase(detached, op);
  for (PyThreadContextEntry &entry : PyThreadContextEntry::getStack()) {
    PyInsertionPoint *point = entry.getInsertionPoint();
    if (!point || !point->getRefOperation())
      continue;
    std::optional<PyOperationRef> &before = point->getRefOperation();
    if (!handles::pointsAt(*before->get(), op))
      continue;
    before.reset();
    if (Operation *next = op->getBlock() ? op->getNextNode() : nullptr)
      before.emplace(handleOf(next));
  }
}
