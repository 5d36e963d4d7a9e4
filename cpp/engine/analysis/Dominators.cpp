//===- Dominators.cpp - Dominance in IR that keeps changing ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "engine/analysis/Changes.h"
#include "engine/check/BlockOrder.h"
#include "engine/run/Ancestry.h"

#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace lathe;

namespace {
class Dominators final : public Follower {
public:
  /// Returns the one instance, brought up to date.
  static Dominators &get();

  /// The ops are in one block, and the blocks in one region.
  bool properlyDominates(Operation *a, Operation *b, Direction direction);
  bool properlyDominates(Block *a, Block *b, Direction direction);

private:
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    order.forget(op);
    touch(op->getBlock());
    touch(previous.getBlock());
  }
  void notifyOperationModified(Operation *op) override {
    touch(op->getBlock());
  }
  void notifyOperationErased(Operation *op) override {
    touch(op->getBlock());
    forgetAllIn(op);
  }
  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator) override {
    forget(block->getParent());
    forget(previous);
  }
  void notifyBlockErased(Block *block) override {
    forget(block->getParent());
    forgetAllIn(block);
  }

  void touch(Block *block) {
    if (block && successors.contains(block))
      touched.insert(block);
  }
  void forget(Region *region) {
    if (!region)
      return;
    dominance.invalidate(region);
    postDominance.invalidate(region);
    regionsWithTrees.erase(region);
  }
  template <typename T>
  void forgetAllIn(T *erased) {
    erased->walk([&](Operation *op) {
      order.forget(op);
      for (Region &region : op->getRegions())
        forget(&region);
    });
    erased->walk([&](Block *block) {
      successors.erase(block);
      touched.erase(block);
    });
  }

  /// Labelling a block costs about as much as this many of MLIR's renumberings,
  /// and pays only if the labels last.
  static constexpr unsigned kQuestionsBeforeLabels = 32;

  unsigned questions = 0;
  BlockOrder order;
  DominanceInfo dominance;
  PostDominanceInfo postDominance;
  DenseSet<Region *> regionsWithTrees;
  /// The edges that the trees were built from.
  DenseMap<Block *, SmallVector<Block *, 2>> successors;
  /// Blocks whose edges may have changed since.
  SmallPtrSet<Block *, 4> touched;
};
} // namespace

Dominators &Dominators::get() {
  static auto &self = *new Dominators;
  if (!self.follow()) {
    self.questions = 0;
    self.order.clear();
    self.dominance.invalidate();
    self.postDominance.invalidate();
    self.regionsWithTrees.clear();
    self.successors.clear();
    self.touched.clear();
  }
  for (Block *block : self.touched)
    if (!llvm::equal(self.successors[block], block->getSuccessors()))
      self.forget(block->getParent());
  self.touched.clear();
  return self;
}

bool Dominators::properlyDominates(Operation *a, Operation *b,
                                   Direction direction) {
  if (!dominance.hasSSADominance(a->getBlock()))
    return true;
  if (direction == Direction::Backward)
    std::swap(a, b);
  if (questions == kQuestionsBeforeLabels)
    return order.isBefore(a, b);
  ++questions;
  return a->isBeforeInBlock(b);
}

bool Dominators::properlyDominates(Block *a, Block *b, Direction direction) {
  if (regionsWithTrees.insert(a->getParent()).second)
    for (Block &block : *a->getParent())
      successors[&block] = llvm::to_vector<2>(block.getSuccessors());
  return direction == Direction::Forward
             ? dominance.properlyDominates(a, b)
             : postDominance.properlyPostDominates(a, b);
}

bool lathe::properlyDominates(Operation *a, Operation *b, Direction direction) {
  if (a->isProperAncestor(b))
    return true;
  if (isTopLevel(a) || !(b = a->getParentRegion()->findAncestorOpInRegion(*b)))
    return false;
  if (a->getBlock() == b->getBlock())
    return Dominators::get().properlyDominates(a, b, direction);
  return Dominators::get().properlyDominates(a->getBlock(), b->getBlock(),
                                             direction);
}

bool lathe::properlyDominates(Block *a, Block *b, Direction direction) {
  if (a == b)
    return !DominanceInfo().hasSSADominance(a);
  if (!a->getParent() || !(b = a->getParent()->findAncestorBlockInRegion(*b)))
    return false;
  return a == b || Dominators::get().properlyDominates(a, b, direction);
}

bool lathe::properlyDominates(Value value, Operation *op) {
  if (Operation *producer = value.getDefiningOp())
    return !producer->isProperAncestor(op) &&
           properlyDominates(producer, op, Direction::Forward);
  Block *home = value.getParentBlock(), *block = op->getBlock();
  return block &&
         (home == block || properlyDominates(home, block, Direction::Forward));
}
