//===- ControlFlow.cpp - Dominance between blocks that keep changing ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/ControlFlow.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;

bool ControlFlow::dominates(Block *first, Block *second) {
  if (first->isEntryBlock())
    return true;
  // Look for a way back to the entry that avoids `first`.
  llvm::SmallSetVector<Block *, 8> reached;
  reached.insert(second);
  for (size_t next = 0; next < reached.size(); ++next) {
    Block *block = reached[next];
    if (block == first || knownToDominate.contains({first, block}))
      continue;
    if (block->isEntryBlock())
      return false;
    for (Operation *branch : block->getUsers())
      if (branch->getParentRegion() == first->getParent())
        reached.insert(branch->getBlock());
  }
  knownToDominate.insert({first, second});
  return true;
}

void ControlFlow::learn(Block *block) {
  if (block->hasNoSuccessors())
    edges.erase(block);
  else
    edges[block] = llvm::to_vector<2>(block->getSuccessors());
}

void ControlFlow::touch(Block *block) {
  changed = true;
  knownToDominate.clear();
  if (block)
    touched.insert(block);
}

void ControlFlow::inserted(Block *block) {
  if (block->getParent()->hasOneBlock() && block->hasNoSuccessors())
    return;
  touch(block);
  fresh.insert(block);
}

void ControlFlow::erased(Block *block) {
  knownToDominate.clear();
  if (auto known = edges.find(block); known != edges.end()) {
    changed = true;
    erasedEdges.try_emplace(block, std::move(known->second));
    edges.erase(known);
  }
  touched.erase(block);
  fresh.erase(block);
}

bool ControlFlow::addsPath(Block *block) const {
  if (fresh.contains(block) && !block->isEntryBlock())
    return false;
  // Where the block led, also through blocks that have been erased since.
  llvm::SmallSetVector<Block *, 8> before, after;
  if (!fresh.contains(block))
    before.insert_range(edges.lookup(block));
  for (size_t next = 0; next < before.size(); ++next)
    before.insert_range(erasedEdges.lookup(before[next]));

  after.insert_range(block->getSuccessors());
  for (size_t next = 0; next < after.size(); ++next) {
    if (after[next] && fresh.contains(after[next]))
      after.insert_range(after[next]->getSuccessors());
    else if (!before.contains(after[next]))
      return true;
  }
  return false;
}

SmallVector<Operation *, 0> ControlFlow::endStep() {
  if (!std::exchange(changed, false))
    return {};
  llvm::SetVector<Operation *> rejoined;
  for (Block *block : touched.get())
    if (block->getParentOp() && addsPath(block))
      rejoined.insert(block->getParentOp());
  for (Block *block : touched.get())
    learn(block);
  erasedEdges.clear();
  touched.clear();
  fresh.clear();
  return rejoined.takeVector();
}

void ControlFlow::relearn(ArrayRef<Operation *> roots) {
  knownToDominate.clear();
  if (edges.empty())
    return;
  edges.clear();
  for (Operation *root : roots)
    root->walk([&](Block *block) { learn(block); });
}
