//===- Mirror.cpp - Describes the IR as a tree of lines -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/trace/Mirror.h"

#include "engine/run/Recorder.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace lathe;
using Part = Mirror::Part;

static Part parentOf(Part part) {
  if (auto *op = dyn_cast<Operation *>(part))
    return op->getBlock();
  if (auto *block = dyn_cast<Block *>(part))
    return block->getParent();
  return cast<Region *>(part)->getParentOp();
}

/// Regions come and go with their op, and are never asked this.
static Part nextOf(Part part) {
  if (auto *op = dyn_cast<Operation *>(part))
    return op->getNextNode();
  return cast<Block *>(part)->getNextNode();
}

static SmallVector<Part, 2> childrenOf(Part part) {
  auto list = [](auto &&range) {
    return llvm::to_vector_of<Part, 2>(llvm::make_pointer_range(range));
  };
  if (auto *op = dyn_cast<Operation *>(part))
    return list(op->getRegions());
  if (auto *block = dyn_cast<Block *>(part))
    return list(*block);
  return list(*cast<Region *>(part));
}

Mirror::Mirror(ArrayRef<Operation *> ops, Log &log, bool unaided)
    : roots(ops), log(log), unaided(unaided) {
  auto identifyRoot = [&](Operation *root) { return identify(root, 0); };
  log.add("Listed", NodeId(0), llvm::map_to_vector(roots, identifyRoot));
  compare(/*doubt=*/false);
  log.add("InputTraced", functionAround(roots.front()));
}

Mirror::Node &Mirror::edit(Part part) {
  Node &node = nodes[part];
  if (journal)
    journal->emplace_back(part, node);
  return node;
}

NodeId Mirror::identify(Part part, NodeId parent) {
  Node &node = edit(part);
  node.parent = parent;
  node.seen = numComparisons;
  return node.id ? node.id : node.id = ++lastId;
}

void Mirror::draw(Part part) {
  auto *op = dyn_cast<Operation *>(part);
  auto *block = dyn_cast<Block *>(part);
  Node known = nodes.lookup(part);
  if (!known.id)
    return;
  std::string text = block ? printer.print(block) : "";
  size_t hash =
      op ? llvm::hash_combine(lookOf(op),
                              llvm::hash_combine_range(op->getOperands()),
                              llvm::hash_combine_range(op->getSuccessors()))
         : llvm::hash_value(text);
  if (hash == known.hash)
    return;
  Node &node = edit(part);
  node.hash = hash;
  log.add("Drawn", node.id, op ? printer.print(op) : text);
  if (!op)
    return;
  node.name = op->getName().getIdentifier();
  node.loc = op->getLoc();
  if (auto at =
          known.loc ? nullptr : node.loc.findInstanceOf<FileLineColRange>())
    log.add("Located", node.id, at.getFilename(), at.getStartLine(),
            at.getStartColumn());
}

void Mirror::list(Part part, bool deep) {
  SmallVector<Part, 2> children = childrenOf(part);
  if (children.empty() && isa<Operation *>(part))
    return;
  NodeId id = lookup(part), lastOld = lastId;
  auto ids = llvm::map_to_vector<2>(
      children, [&](Part child) { return identify(child, id); });
  size_t hash = llvm::hash_combine_range(ids);
  if (!unaided || std::exchange(nodes[part].children, hash) != hash)
    log.add("Listed", id, ids);
  for (auto [child, childId] : llvm::zip_equal(children, ids)) {
    draw(child);
    if (deep || childId > lastOld)
      list(child, deep);
  }
}

//===----------------------------------------------------------------------===//
// Following announced changes
//===----------------------------------------------------------------------===//

void Mirror::displace(Part part) {
  if (lookup(part))
    edit(part).parent = kNowhere;
}

bool Mirror::hasStrayed(Operation *op) const {
  return op && lookup(op) && !isSettled(op, lookup(op->getBlock()));
}

NodeId Mirror::place(Part part) {
  if (!part)
    return 0;
  if (Node node = nodes.lookup(part); node.id && !node.parent)
    return node.id;
  NodeId parent = place(parentOf(part));
  if (!parent)
    return 0;
  if (isa<Region *>(part)) {
    if (!isSettled(part, parent))
      list(parentOf(part), /*deep=*/false);
    return lookup(part);
  }

  SmallVector<Part, 4> stretch;
  Part anchor = part;
  for (; anchor && !isSettled(anchor, parent); anchor = nextOf(anchor))
    stretch.push_back(anchor);
  for (Part member : stretch) {
    bool isNew = !lookup(member);
    NodeId id = identify(member, parent);
    draw(member);
    log.add("Placed", id, parent, anchor ? lookup(anchor) : 0);
    if (isNew)
      list(member, /*deep=*/false);
  }
  return lookup(part);
}

void Mirror::drawWithRegions(Operation *op) {
  if (!lookup(op))
    return;
  draw(op);
  for (Region &region : op->getRegions()) {
    NodeId id = lookup(&region);
    if (id && !region.empty() && isSettled(&region.front(), id))
      draw(&region.front());
    else if (place(&region))
      list(&region, /*deep=*/false);
  }
}

void Mirror::forget(Part part) {
  edit(part);
  nodes.erase(part);
  for (Part child : childrenOf(part))
    forget(child);
}

void Mirror::drop(Part part) {
  if (NodeId id = lookup(part)) {
    log.add("Dropped", id);
    forget(part);
  }
}

void Mirror::retire(Operation *op) {
  if (!lookup(op))
    return;
  edit(op).isRetired = true;
  log.add("Retired", lookup(op));
}

void Mirror::rollBack(size_t checkpoint) {
  for (; journal->size() > checkpoint; journal->pop_back()) {
    auto &[part, node] = journal->back();
    nodes[part] = node;
    if (node.id)
      continue;
    nodes.erase(part);
    if (auto *op = dyn_cast<Operation *>(part))
      printer.forget(op);
  }
}

//===----------------------------------------------------------------------===//
// Finding the others
//===----------------------------------------------------------------------===//

void Mirror::forgetImpostors() {
  for (Operation *root : roots) {
    root->walk([&](Operation *op) {
      auto known = nodes.find(op);
      if (known == nodes.end() || op == root)
        return;
      // An op that stays may lose its location, or have it merged with another.
      Node &node = known->second;
      LocationAttr before = std::exchange(node.loc, op->getLoc());
      if (!node.isRetired && node.name == op->getName().getIdentifier() &&
          (before == op->getLoc() || isa<UnknownLoc, FusedLoc>(op->getLoc())))
        return;
      nodes.erase(known);
      printer.forget(op);
      for (Operation *user : op->getUsers())
        if (lookup(user))
          nodes[user].hash = 0;
    });
  }
}

void Mirror::compare(bool doubt) {
  journal.reset();
  if (doubt)
    forgetImpostors();
  ++numComparisons;
  for (Operation *root : roots) {
    identify(root, 0);
    draw(root);
    list(root, /*deep=*/true);
  }
  for (auto &[part, node] : llvm::make_early_inc_range(nodes)) {
    if (node.seen == numComparisons)
      continue;
    if (auto *op = dyn_cast<Operation *>(part))
      printer.forget(op);
    nodes.erase(Part(part));
  }
}
