//===- Ancestry.cpp - Questions about what encloses what ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Ancestry.h"

#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

llvm::Error lathe::tooDeep() {
  return misuse("regions are nested deeper than the limit of " +
                Twine(kMaxDepth) + " levels");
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

/// Its address marks the location of holders.
static const char holderMark = 0;

Holder::Holder(ArrayRef<Operation *> tops)
    : module(ModuleOp::create(OpaqueLoc::get(
          reinterpret_cast<uintptr_t>(&holderMark), TypeID::get<void>(),
          UnknownLoc::get(tops.front()->getContext())))) {
  for (Operation *top : tops)
    module.push_back(top);
}

Holder::~Holder() {
  for (Operation &top : llvm::make_early_inc_range(*module.getBody()))
    top.remove();
  module.erase();
}

bool Holder::isHolder(Operation *op) {
  auto loc = op->getBlock() ? OpaqueLoc() : dyn_cast<OpaqueLoc>(op->getLoc());
  return loc && loc.getUnderlyingLocation() ==
                    reinterpret_cast<uintptr_t>(&holderMark);
}

bool lathe::isTopLevel(Operation *op) {
  Operation *parent = op->getParentOp();
  return !parent || Holder::isHolder(parent);
}
