//===- BlockOrder.cpp - Which of two ops comes first ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/BlockOrder.h"

using namespace mlir;
using namespace lathe;

static bool followsClosely(Operation *op, Operation *follower) {
  for (int distance = 0; distance < 6 && op; ++distance)
    if ((op = op->getNextNode()) == follower)
      return true;
  return false;
}

bool BlockOrder::isBefore(Operation *first, Operation *second) {
  if (followsClosely(first, second))
    return true;
  if (first == second || followsClosely(second, first))
    return false;
  label(first);
  label(second);
  return labels.lookup(first) < labels.lookup(second);
}

void BlockOrder::label(Operation *op) {
  if (labels.contains(op))
    return;

  // The stretch to number lies strictly between `before` and `after`, which are
  // labelled ops or the ends of the block.
  Operation *before = op, *after = op;
  uint64_t size = 1, low, gap;
  for (uint64_t extra = 0;; extra = size) {
    auto widen = [&](Operation *&end, auto advance) {
      for (uint64_t taken = 0; end; ++taken) {
        size += end != op;
        end = advance(end);
        if (taken >= extra && labels.contains(end))
          break;
      }
    };
    widen(before, [](Operation *end) { return end->getPrevNode(); });
    widen(after, [](Operation *end) { return end->getNextNode(); });
    low = before ? labels.lookup(before) : 0;
    uint64_t high = after ? labels.lookup(after) : UINT64_MAX;
    gap = high > low ? (high - low) / (size + 1) : 0;
    if (gap >= size)
      break;
  }
  for (Operation *next = before ? before->getNextNode()
                                : &op->getBlock()->front();
       next != after; next = next->getNextNode())
    labels[next] = low += gap;
}
