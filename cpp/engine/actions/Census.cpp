//===- Census.cpp - Telling what changed, without a listener --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/actions/Census.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace lathe;

Digest::Digest(Operation *root, bool withLocations, bool withAddresses) {
  // Values and blocks are numbered as they are met, by a use or a definition.
  llvm::DenseMap<const void *, uint64_t> numbers;
  uint64_t numDefined = 0;
  auto add = [&](uint64_t word) {
    hash = (hash ^ hash >> 29 ^ word) * 0x9E3779B97F4A7C15 + 1;
  };
  auto mention = [&](const void *address) {
    add(numbers.try_emplace(address, numbers.size()).first->second);
  };
  auto define = [&](const void *address) {
    ++numDefined;
    mention(address);
  };
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    ++numOps;
    add(lookOf(op));
    if (withAddresses)
      add(reinterpret_cast<uintptr_t>(op));
    if (withLocations)
      add(hash_value(op->getLoc()));
    for (OpOperand &operand : op->getOpOperands())
      mention(operand.get().getAsOpaquePointer());
    for (Block *successor : op->getSuccessors())
      mention(successor);
    for (Value result : op->getResults())
      define(result.getAsOpaquePointer());
    if (op != root)
      mention(op->getBlock());
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        add(region.getRegionNumber());
        define(&block);
        for (BlockArgument argument : block.getArguments()) {
          define(argument.getAsOpaquePointer());
          add(hash_value(argument.getType()));
        }
      }
    }
  });
  isClosed = numDefined == numbers.size();
}

Census::Census(Operation *root) {
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    positions[op] = entries.size();
    entries.push_back(
        {OpPicture(op), op == root ? nullptr : op->getNextNode()});
  });
}

std::optional<unsigned> Census::positionOf(Operation *op) const {
  auto found = positions.find(op);
  return found == positions.end() ? std::nullopt : std::optional(found->second);
}

void Census::markDeadCode() {
  auto isInDeadCode = [&](Operation *op) {
    for (; positions.contains(op); op = op->getParentOp())
      if (entries[positions[op]].isDead)
        return true;
    return false;
  };
  for (Entry &entry : llvm::reverse(llvm::drop_begin(entries)))
    entry.isDead = llvm::all_of(entry.address->getUsers(), isInDeadCode) &&
                   wouldOpBeTriviallyDead(entry.address);
}

const Census::Entry *Census::find(const Entry &other) const {
  auto position = positions.find(other.address);
  // A new op may have got the address of an erased one.
  if (position == positions.end() ||
      entries[position->second].op.name != other.op.name)
    return nullptr;
  return &entries[position->second];
}

void Census::compareWith(const Census &later, Operation *matched,
                         Log &log) const {
  auto note = [&](const Entry &entry, bool isCurrent, const char *event,
                  const auto &...fields) {
    log.add(event, entry.address, fields...);
    entry.describe(log, isCurrent);
  };
  if (std::optional<unsigned> position = positionOf(matched))
    note(entries[*position], false, "Matched");

  // The results of the ops that are gone, and whether a use has outlived each.
  DenseMap<Value, bool> lost;
  for (const Entry &entry : entries)
    if (!later.find(entry))
      for (Value result : entry.results)
        lost[result] = false;
  auto stayed = [&](Operation *op) {
    return !op || (positions.contains(op) && later.positions.contains(op));
  };
  std::vector<std::pair<const Entry *, const char *>> changed;
  for (const Entry &now : llvm::drop_begin(later.entries)) {
    const Entry *old = find(now);
    const char *event = !old ? "Inserted" : nullptr;
    if (old && old->next != now.next && stayed(old->next) && stayed(now.next))
      event = "Moved";
    bool isModified = old && old->look != now.look;
    for (auto [was, is] :
         llvm::zip((old ? *old : now).operands, now.operands)) {
      if (was == is)
        continue;
      if (lost.contains(was)) {
        lost[was] = true;
        event = "Rewired";
      } else {
        isModified = true;
      }
    }
    if (event || isModified)
      changed.emplace_back(&now, isModified ? "Modified" : event);
  }

  // New ops may have the addresses of these, and so come last.
  for (const Entry &entry : entries) {
    if (later.find(entry))
      continue;
    if (llvm::any_of(entry.results, [&](Value value) { return lost[value]; }))
      note(entry, false, "Replaced", entry.op, ValueRange());
    note(entry, false, "Erased", entry.next);
  }
  for (auto [entry, event] : changed)
    note(*entry, true, event);
}

std::vector<OpSketch> Census::findErasedDeadCode(const Census &later) const {
  llvm::DenseSet<Location> inUse;
  for (const Entry &entry : later.entries)
    inUse.insert(entry.op.loc);
  std::vector<OpSketch> erased;
  for (const Entry &entry : llvm::reverse(entries))
    if (entry.isDead && !later.find(entry) && !inUse.contains(entry.op.loc))
      erased.push_back(entry.op);
  return erased;
}
