//===- Structure.cpp - Slices and aliases ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"
#include "engine/run/Ancestry.h"
#include "interpose/Interpose.h"

#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

/// MLIR slices by recursion, and overflows the stack on a long chain of ops. So
/// it is asked for one step at a time.
static SmallVector<Operation *> stepFrom(Operation *op, Direction direction) {
  SmallVector<Operation *> next;
  bool atStart = true;
  BackwardSliceOptions options([&](Operation *reached) {
    if (std::exchange(atStart, false))
      return true;
    next.push_back(reached);
    return false;
  });
  options.omitUsesFromAbove = false;
  SetVector<Operation *> ignored;
  if (direction == Direction::Forward)
    getForwardSlice(op, &ignored, options);
  else
    (void)getBackwardSlice(op, &ignored, options);
  return next;
}

static SmallVector<Operation *> stepFrom(Value value, Direction direction) {
  if (direction == Direction::Forward)
    return llvm::to_vector(value.getUsers());
  Operation *owner = ownerOf(value);
  if (!owner || (isa<BlockArgument>(value) &&
                 owner->hasTrait<OpTrait::IsIsolatedFromAbove>()))
    return {};
  return {owner};
}

std::vector<Operation *>
lathe::getSlice(llvm::PointerUnion<Operation *, Value> root,
                Direction direction, function_ref<bool(Operation *)> filter) {
  auto *rootOp = dyn_cast<Operation *>(root);
  DenseSet<Operation *> seen{rootOp};
  std::vector<Operation *> postOrder;
  // An op is on the stack to be entered, and then to be left.
  SmallVector<std::pair<Operation *, bool>> stack;
  auto push = [&](ArrayRef<Operation *> ops) {
    for (Operation *op : llvm::reverse(ops))
      stack.emplace_back(op, false);
  };
  push(rootOp ? stepFrom(rootOp, direction)
              : stepFrom(cast<Value>(root), direction));
  while (!stack.empty()) {
    auto [op, entered] = stack.pop_back_val();
    if (entered) {
      postOrder.push_back(op);
    } else if (seen.insert(op).second && filter(op)) {
      stack.emplace_back(op, true);
      push(stepFrom(op, direction));
    }
  }
  if (direction == Direction::Forward)
    std::reverse(postOrder.begin(), postOrder.end());
  return postOrder;
}

//===----------------------------------------------------------------------===//
// Aliases
//===----------------------------------------------------------------------===//

bool lathe::mayAlias(Value a, Value b) {
  // MLIR asserts on its way through some valid ops, such as `async.execute`.
  bool distinct = false;
  trapAssertions([&] { distinct = AliasAnalysis(nullptr).alias(a, b).isNo(); });
  return !distinct;
}
