//===- Ancestry.cpp - Questions about what encloses what ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Ancestry.h"

#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

llvm::Error lathe::tooDeep() {
  return misuse("regions are nested deeper than the limit of " +
                Twine(kMaxDepth) + " levels");
}

static bool isShallow(Operation *op, function_ref<void(Operation *)> visit,
                      unsigned depth) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Operation &nested : block) {
        if (visit)
          visit(&nested);
        if (nested.getNumRegions() &&
            (depth >= kMaxDepth || !isShallow(&nested, visit, depth + 1)))
          return false;
      }
  return true;
}

llvm::Error lathe::checkDepth(Operation *op,
                              function_ref<void(Operation *)> visit) {
  return isShallow(op, visit, 1) ? llvm::Error::success() : tooDeep();
}

Operation *lathe::ownerOf(Value value) {
  Operation *producer = value.getDefiningOp();
  return producer ? producer : value.getParentBlock()->getParentOp();
}

Operation *lathe::topOf(Operation *op, unsigned *depth) {
  while (Operation *parent = op->getParentOp()) {
    op = parent;
    if (depth)
      ++*depth;
  }
  return op;
}

Operation *lathe::isolatedScopeOf(Operation *op) {
  while (!op->hasTrait<OpTrait::IsIsolatedFromAbove>() && !isTopLevel(op))
    op = op->getParentOp();
  return op;
}

/// Its address marks the location of temporary parents.
static const char temporaryMark = 0;

TemporaryParent::TemporaryParent(ArrayRef<Operation *> tops)
    : module(ModuleOp::create(OpaqueLoc::get(
          reinterpret_cast<uintptr_t>(&temporaryMark), TypeID::get<void>(),
          UnknownLoc::get(tops.front()->getContext())))) {
  for (Operation *top : tops)
    module.push_back(top);
}

TemporaryParent::~TemporaryParent() {
  for (Operation &top : llvm::make_early_inc_range(*module.getBody()))
    top.remove();
  module.erase();
}

bool TemporaryParent::is(Operation *op) {
  auto loc = op->getBlock() ? OpaqueLoc() : dyn_cast<OpaqueLoc>(op->getLoc());
  return loc && loc.getUnderlyingLocation() ==
                    reinterpret_cast<uintptr_t>(&temporaryMark);
}

bool lathe::isTopLevel(Operation *op) {
  Operation *parent = op->getParentOp();
  return !parent || TemporaryParent::is(parent);
}
