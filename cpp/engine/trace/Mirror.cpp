//===- Mirror.cpp - A copy of the IR as a tree of lines -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/trace/Mirror.h"

#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace lathe;
using Part = Mirror::Part;

//===----------------------------------------------------------------------===//
// The IR as a tree of parts
//===----------------------------------------------------------------------===//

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

static size_t hashOfLine(Operation *op) {
  return llvm::hash_combine(op->getRawDictionaryAttrs(), op->hashProperties(),
                            llvm::hash_combine_range(op->getOperands()),
                            llvm::hash_combine_range(op->getResultTypes()),
                            llvm::hash_combine_range(op->getSuccessors()));
}

std::string Mirror::print(Part part) {
  if (auto *op = dyn_cast<Operation *>(part))
    return printer.print(op);
  auto *block = dyn_cast<Block *>(part);
  return block ? printer.print(block) : "";
}

//===----------------------------------------------------------------------===//
// Edits
//===----------------------------------------------------------------------===//

void Mirror::link(NodeId id, NodeId parent, NodeId before) {
  Node &node = nodes[id];
  NodeId &previous = before ? nodes[before].previous : nodes[parent].last;
  node.parent = parent;
  node.next = before;
  node.previous = std::exchange(previous, id);
  (node.previous ? nodes[node.previous].next : nodes[parent].first) = id;
}

void Mirror::unlink(NodeId id) {
  Node &node = nodes[id], &parent = nodes[node.parent];
  (node.previous ? nodes[node.previous].next : parent.first) = node.next;
  (node.next ? nodes[node.next].previous : parent.last) = node.previous;
}

void Mirror::put(Part part, NodeId parent, NodeId before, bool deep) {
  displaced.erase(part);
  NodeId id = lookup(part);
  if (id) {
    nodes[id].lost = false;
    if (nodes[id].parent != parent || nodes[id].next != before) {
      journalize(Edit::Move, id);
      unlink(id);
      link(id, parent, before);
      edits.push_back({Edit::Move, id, parent, before});
    }
    refresh(part);
    if (deep)
      reconcile(part, id, deep);
    return;
  }

  std::string text = print(part);
  if ((room -= text.size() + kOverhead) < 0)
    return;
  id = ids[part] = nodes.size();
  nodes.push_back({part});
  nodes[id].text = text;
  if (auto *op = dyn_cast<Operation *>(part)) {
    nodes[id].name = op->getName();
    nodes[id].loc = op->getLoc();
  }
  journalize(Edit::Erase, id);
  link(id, parent, before);
  written[id] = edits.size();
  edits.push_back(
      {Edit::Insert, id, parent, before, std::move(text), nodes[id].loc});
  reconcile(part, id, deep);
}

void Mirror::refresh(Part part) {
  NodeId id = lookup(part);
  if (!id)
    return;
  if (auto *op = dyn_cast<Operation *>(part); op && unaided) {
    size_t hash = hashOfLine(op);
    if (std::exchange(nodes[id].hash, hash) == hash)
      return;
  }
  std::string text = print(part);
  if (nodes[id].text == text)
    return;
  journalize(Edit::Update, id);
  nodes[id].text = text;
  auto [entry, isNew] = written.try_emplace(id, edits.size());
  if (isNew)
    edits.push_back({Edit::Update, id});
  edits[entry->second].text = std::move(text);
}

void Mirror::noteReplacement(Operation *op, ValueRange values) {
  if (NodeId id = lookup(op))
    edits.push_back({Edit::Replace, id, 0, 0, printer.print(values)});
}

void Mirror::lose(NodeId id) {
  nodes[id].lost = true;
  lost.push_back(id);
}

void Mirror::forget(Part part) {
  displaced.erase(part);
  NodeId id = lookup(part);
  if (!id)
    return;
  ids.erase(part);
  lose(id);
  if (isa<Operation *>(part))
    for (NodeId region = nodes[id].first; region; region = nodes[region].next)
      ids.erase(nodes[region].part);
}

void Mirror::erase(NodeId id) {
  while (NodeId child = nodes[id].last)
    erase(child);
  journalize(Edit::Insert, id);
  std::string().swap(nodes[id].text);
  unlink(id);
  if (lookup(nodes[id].part) == id) {
    ids.erase(nodes[id].part);
    if (auto *op = dyn_cast<Operation *>(nodes[id].part); op && unaided)
      printer.forget(op);
  }
  nodes[id].lost = false;
  edits.push_back({Edit::Erase, id});
}

std::vector<Edit> Mirror::takeEdits() {
  for (NodeId id : std::exchange(lost, {}))
    if (nodes[id].lost)
      erase(id);
  written.shrink_and_clear();
  displaced.clear();
  return std::exchange(edits, {});
}

//===----------------------------------------------------------------------===//
// Following the IR
//===----------------------------------------------------------------------===//

bool Mirror::start(ArrayRef<Operation *> ops, size_t budget) {
  roots.assign(ops.begin(), ops.end());
  room = budget;
  for (Operation *root : roots)
    put(root, 0, 0, /*deep=*/true);
  return std::exchange(room, INT64_MAX) >= 0;
}

bool Mirror::isSettled(Part part, NodeId parent) const {
  NodeId id = lookup(part);
  return id && nodes[id].parent == parent && !nodes[id].lost &&
         !displaced.contains(part);
}

NodeId Mirror::place(Part part) {
  if (!part || hidden.contains(part))
    return 0;
  if (NodeId id = lookup(part); id && !nodes[id].parent)
    return id;
  NodeId parent = place(parentOf(part));
  if (!parent)
    return 0;
  if (isa<Region *>(part)) {
    if (!isSettled(part, parent))
      reconcile(parentOf(part), parent, /*deep=*/false);
    return lookup(part);
  }

  SmallVector<Part, 4> stretch;
  Part anchor = part;
  for (; anchor && !isSettled(anchor, parent); anchor = nextOf(anchor))
    if (!hidden.contains(anchor))
      stretch.push_back(anchor);
  for (Part member : stretch)
    put(member, parent, anchor ? lookup(anchor) : 0, /*deep=*/false);
  return lookup(part);
}

/// Returns the indices of a longest increasing subsequence of the `ranks` that
/// are not 0, last first.
static SmallVector<size_t, 0> longestRise(ArrayRef<size_t> ranks) {
  constexpr size_t kNone = SIZE_MAX;
  SmallVector<size_t, 0> ends, previous(ranks.size(), kNone), rise;
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (!ranks[index])
      continue;
    size_t *end = llvm::partition_point(
        ends, [&](size_t other) { return ranks[other] < ranks[index]; });
    if (end != ends.begin())
      previous[index] = end[-1];
    end == ends.end() ? ends.push_back(index) : void(*end = index);
  }
  for (size_t at = ends.empty() ? kNone : ends.back(); at != kNone;
       at = previous[at])
    rise.push_back(at);
  return rise;
}

/// Gives the node `id` the children of `part`, moving as few as possible. Below
/// them, it looks into what is new, or with `deep` into everything.
void Mirror::reconcile(Part part, NodeId id, bool deep) {
  SmallVector<Part, 2> children = childrenOf(part);
  if (!hidden.empty())
    llvm::erase_if(children,
                   [&](Part child) { return hidden.contains(child); });
  auto keep = [&](Part child) {
    NodeId kept = lookup(child);
    nodes[kept].lost = false;
    displaced.erase(child);
    refresh(child);
    if (deep)
      reconcile(child, kept, deep);
  };

  ArrayRef<Part> rest = children;
  NodeId cursor = nodes[id].first;
  for (; cursor && !rest.empty() && lookup(rest.front()) == cursor;
       cursor = nodes[cursor].next)
    keep(rest.consume_front());
  if (!cursor && rest.empty())
    return;

  llvm::DenseMap<NodeId, size_t> oldRanks;
  for (size_t rank = 1; cursor; cursor = nodes[cursor].next) {
    oldRanks[cursor] = rank++;
    lose(cursor);
  }
  SmallVector<size_t, 0> staying = longestRise(llvm::map_to_vector<0>(
      rest, [&](Part child) { return oldRanks.lookup(lookup(child)); }));
  for (size_t index = 0; index < rest.size() && room >= 0; ++index) {
    if (!staying.empty() && staying.back() == index)
      keep(rest[staying.pop_back_val()]);
    else
      put(rest[index], id, staying.empty() ? 0 : lookup(rest[staying.back()]),
          deep);
  }
}

void Mirror::refreshWithRegions(Operation *op) {
  if (!lookup(op))
    return;
  refresh(op);
  for (Region &region : op->getRegions()) {
    NodeId id = lookup(&region);
    if (!region.empty() && id && lookup(&region.front()) == nodes[id].first &&
        nodes[id].first)
      refresh(&region.front());
    else if ((id = place(&region)))
      reconcile(&region, id, /*deep=*/false);
  }
}

void Mirror::resynchronize() {
  for (Operation *root : roots) {
    refresh(root);
    reconcile(root, lookup(root), /*deep=*/true);
  }
}

void Mirror::resynchronizeUnaided() {
  unaided = true;
  for (Operation *root : roots) {
    root->walk([&](Operation *op) {
      NodeId id = lookup(op);
      if (!id || op == root)
        return;
      // An op that stays may lose its location, or have it merged with another.
      LocationAttr before = std::exchange(nodes[id].loc, op->getLoc());
      if (nodes[id].name == op->getName() &&
          (before == op->getLoc() || isa<UnknownLoc, FusedLoc>(op->getLoc())))
        return;
      forget(op);
      printer.forget(op);
      for (Operation *user : op->getUsers())
        nodes[lookup(user)].hash = 0;
    });
  }
  resynchronize();
}

//===----------------------------------------------------------------------===//
// Ops that were moved without notice
//===----------------------------------------------------------------------===//

/// A stray is an op whose node is below `id`, and of which nothing was heard.
/// It may have been destroyed, so only its address is used.
void Mirror::collectStrays(NodeId id, Strays &strays) const {
  for (NodeId child = nodes[id].first; child; child = nodes[child].next) {
    Part part = nodes[child].part;
    if (nodes[child].lost || displaced.contains(part))
      continue;
    if (isa<Operation *>(part) && lookup(part) == child)
      strays.insert(cast<Operation *>(part));
    else
      collectStrays(child, strays);
  }
}

/// Looks first where strays usually are: still in `near`, just before it, or
/// among the constants at the start of its function.
void Mirror::placeStrays(Strays &strays, Operation *near) {
  auto searchIn = [&](Operation *scope) {
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (strays.erase(op))
        place(op);
      return strays.empty() ? WalkResult::interrupt() : WalkResult::advance();
    });
  };
  if (near) {
    searchIn(near);
    for (Operation *op = near->getPrevNode(); op && strays.erase(op);
         op = op->getPrevNode())
      place(op);
    if (auto *scope = near->getParentWithTrait<OpTrait::IsIsolatedFromAbove>())
      searchIn(scope);
  }
  for (Operation *root : roots)
    searchIn(root);
}

void Mirror::rescueFrom(Part part) {
  NodeId id = lookup(part);
  if (!id)
    return;
  Strays strays;
  collectStrays(id, strays);
  auto *block = dyn_cast<Block *>(part);
  if (!strays.empty())
    placeStrays(strays, block ? block->getParentOp() : cast<Operation *>(part));
}

void Mirror::rescueFromLost() {
  Strays strays;
  for (NodeId id : lost)
    if (nodes[id].lost)
      collectStrays(id, strays);
  if (!strays.empty())
    placeStrays(strays, nullptr);
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

void Mirror::hide(Operation *op) {
  if (!lookup(op))
    return;
  forget(op);
  hidden.insert(op);
}

void Mirror::commit() {
  for (Part part : std::exchange(hidden, {}))
    printer.forget(cast<Operation *>(part));
  journal.reset();
}

void Mirror::journalize(Edit::Kind undo, NodeId id) {
  if (journal)
    journal->push_back(
        {undo, id, nodes[id].parent, nodes[id].next,
         undo == Edit::Insert || undo == Edit::Update ? nodes[id].text : ""});
}

size_t Mirror::checkpoint() {
  return journal ? journal->size() : journal.emplace().size();
}

void Mirror::rollBack(size_t checkpoint) {
  for (; journal->size() > checkpoint; journal->pop_back()) {
    Edit &edit = journal->back();
    Node &node = nodes[edit.node];
    if (edit.kind == Edit::Move || edit.kind == Edit::Erase)
      unlink(edit.node);
    else
      node.text = edit.text;
    if (edit.kind == Edit::Move || edit.kind == Edit::Insert) {
      link(edit.node, edit.parent, edit.before);
      ids[node.part] = edit.node;
      hidden.erase(node.part);
    } else if (edit.kind == Edit::Erase) {
      ids.erase(node.part);
      if (auto *op = dyn_cast<Operation *>(node.part))
        printer.forget(op);
    }
    edits.push_back(std::move(edit));
  }
}
