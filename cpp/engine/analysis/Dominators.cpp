//===- Dominators.cpp - Dominance in IR that keeps changing ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "engine/analysis/Changes.h"
#include "engine/check/BlockOrder.h"
#include "engine/run/Run.h"
#include "engine/support/Ancestry.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/RegionKindInterface.h"

using namespace mlir;
using namespace lathe;

static bool isGraph(Block *block) {
  Region *region = block->getParent();
  return region && region->hasOneBlock() && mayBeGraphRegion(*region);
}

namespace {
class Dominators {
public:
  /// Returns the one instance, brought up to date for the IR around `op`.
  static Dominators &get(Operation *op);

  /// The ops are in one block, and the blocks in one region.
  bool properlyDominates(Operation *a, Operation *b, bool post);
  bool properlyDominates(Block *a, Block *b, bool post);

private:
  void update(const ChangeLog::Changes &changes);

  /// Labelling a block costs about as much as this many of MLIR's renumberings,
  /// and pays only if the labels last.
  static constexpr unsigned kQuestionsBeforeLabels = 32;

  uint64_t questions = 0;
  BlockOrder order;
  DominanceInfo dominance;
  PostDominanceInfo postDominance;
  /// What the trees that still hold were built from.
  DenseMap<Region *, Block *> entries;
  DenseMap<Block *, SmallVector<Block *, 2>> successors;
};
} // namespace

Dominators &Dominators::get(Operation *op) {
  static auto &self = *new std::optional<Dominators>;
  static auto &log = *new ChangeLog(/*mindsMoves=*/true);
  std::optional<ChangeLog::Changes> changes = log.take();
  if (log.watch(topOf(op)))
    return self.emplace();
  self->update(*changes);
  return *self;
}

void Dominators::update(const ChangeLog::Changes &changes) {
  auto compareEdges = [&](Block *block) {
    if (block && entries.contains(block->getParent()) &&
        !llvm::equal(successors[block], block->getSuccessors()))
      entries.erase(block->getParent());
  };
  for (Block *block : changes.blocks)
    entries.erase(block->getParent());
  for (Operation *op : changes.placed) {
    order.forget(op);
    for (Region &region : op->getRegions())
      entries.erase(&region);
    compareEdges(op->getBlock());
  }
  for (Operation *op : changes.modified)
    compareEdges(op->getBlock());
  llvm::for_each(changes.cut, compareEdges);
}

bool Dominators::properlyDominates(Operation *a, Operation *b, bool post) {
  if (isGraph(a->getBlock()))
    return true;
  if (post)
    std::swap(a, b);
  // A conversion makes casts and takes them back without notice.
  Run *run = Run::current();
  if (++questions > kQuestionsBeforeLabels &&
      !(run && run->getPolicy().defersChanges()))
    return order.isBefore(a, b);
  return a->isBeforeInBlock(b);
}

bool Dominators::properlyDominates(Block *a, Block *b, bool post) {
  Region *region = a->getParent();
  if (std::exchange(entries[region], &region->front()) != &region->front()) {
    dominance.invalidate(region);
    postDominance.invalidate(region);
    for (Block &block : *region)
      successors[&block] = llvm::to_vector<2>(block.getSuccessors());
  }
  return post ? postDominance.properlyPostDominates(a, b)
              : dominance.properlyDominates(a, b);
}

bool lathe::properlyDominates(Operation *a, Operation *b, bool post) {
  if (a->isProperAncestor(b))
    return true;
  if (isTopLevel(a) || !(b = a->getParentRegion()->findAncestorOpInRegion(*b)))
    return false;
  if (a->getBlock() == b->getBlock())
    return Dominators::get(a).properlyDominates(a, b, post);
  return properlyDominates(a->getBlock(), b->getBlock(), post);
}

bool lathe::properlyDominates(Block *a, Block *b, bool post) {
  if (a == b)
    return isGraph(a);
  if (!a->getParent() || !(b = a->getParent()->findAncestorBlockInRegion(*b)))
    return false;
  return a == b ||
         Dominators::get(a->getParentOp()).properlyDominates(a, b, post);
}
