//===- Changes.cpp - Has the IR changed? ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Changes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/CallInterfaces.h"

#include <atomic>

using namespace mlir;
using namespace lathe;

/// Zero until someone asks, which spares threads from contending for it.
static std::atomic<uint64_t> version = 0;

static thread_local bool unheard = false;
/// Only a thread that has taken from a log is sure to hold the GIL.
static thread_local bool hasAsked = false;
static auto &logs = *new std::vector<ChangeLog *>;

void lathe::noteUnknownChange() {
  if (version.load(std::memory_order_relaxed))
    ++version;
}

void ChangeFeed::notifyOperationInserted(Operation *op,
                                         OpBuilder::InsertPoint previous) {
  ChangeLog::tellAll([&](ChangeLog &log) {
    log.left(op, previous.getBlock());
    if (log.isInScope(op))
      log.placedOps.insert(op);
  });
}

void ChangeFeed::notifyOperationModified(Operation *op) {
  ChangeLog::tellAll([&](ChangeLog &log) {
    if (log.isInScope(op))
      log.modifiedOps.insert(op);
  });
}

void ChangeFeed::notifyOperationErased(Operation *op) {
  if (!defers)
    ChangeLog::tellAll([&](ChangeLog &log) { log.erased(op); });
}

void ChangeFeed::notifyBlockInserted(Block *block, Region *, Region::iterator) {
  ChangeLog::tellAll([&](ChangeLog &log) {
    if (log.isInScope(block->getParentOp()))
      log.placedBlocks.insert(block);
  });
}

void ChangeFeed::notifyBlockErased(Block *block) {
  if (!defers)
    ChangeLog::tellAll([&](ChangeLog &log) { log.erased(block); });
}

void ChangeFeed::endStep(const Step &step) {
  if (step.kind != StepKind::Pattern || step.byUser)
    return;
  // A conversion does not even say what MLIR's patterns change in place.
  ChangeLog::tellAll([&](ChangeLog &log) {
    if (log.mindsMoves || defers)
      log.heard = 0;
  });
}

RewriterBase::Listener &lathe::changeListener() {
  static ChangeFeed feed;
  return feed;
}

UnheardChanges::UnheardChanges(bool possible)
    : outer(std::exchange(unheard, possible)) {
  noteUnknownChange();
}

UnheardChanges::~UnheardChanges() {
  unheard = outer;
  noteUnknownChange();
}

//===----------------------------------------------------------------------===//
// ChangeLog
//===----------------------------------------------------------------------===//

ChangeLog::~ChangeLog() { llvm::erase(logs, this); }

void ChangeLog::tellAll(function_ref<void(ChangeLog &)> tell) {
  if (!version.load(std::memory_order_relaxed))
    return;
  uint64_t before = version++;
  if (!hasAsked)
    return;
  llvm::erase_if(logs, [&](ChangeLog *log) { return log->heard != before; });
  for (ChangeLog *log : logs) {
    ++log->heard;
    tell(*log);
  }
}

/// Other IR may be a draft, which is freed without notice.
bool ChangeLog::isInScope(Operation *op) const {
  while (op && !scopes.contains(op))
    op = op->getParentOp();
  return op;
}

void ChangeLog::left(Operation *op, Block *block) {
  if (!block || !(op->getNumSuccessors() || isa<CallOpInterface>(op)) ||
      !isInScope(block->getParentOp()))
    return;
  cutBlocks.insert(block);
  lostEdge = true;
}

void ChangeLog::erased(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      erased(&block);
  left(op, op->getBlock());
  for (Value result : op->getResults())
    forget(result);
  forget(op);
  placedOps.erase(op);
  modifiedOps.erase(op);
  scopes.erase(op);
}

void ChangeLog::erased(Block *block) {
  for (Operation &op : *block)
    erased(&op);
  for (Value argument : block->getArguments())
    forget(argument);
  forget(block);
  placedBlocks.erase(block);
  cutBlocks.erase(block);
}

void ChangeLog::forget(Part part) {
  if (auto key = keys.find(part); key != keys.end()) {
    parts[key->second] = nullptr;
    keys.erase(key);
  }
}

/// A conversion takes these back without notice when a pattern declines.
static bool isUnusedCast(Operation *op) {
  return isa_and_present<UnrealizedConversionCastOp>(op) &&
         llvm::all_of(op->getUsers(), isUnusedCast);
}

size_t ChangeLog::keyOf(Part part) {
  auto [key, isNew] = keys.try_emplace(part, parts.size());
  if (isNew) {
    parts.push_back(part);
    auto value = dyn_cast<Value>(part);
    if (isUnusedCast(value ? value.getDefiningOp()
                           : dyn_cast<Operation *>(part)))
      fleeting.push_back(part);
  }
  return key->second;
}

std::optional<ChangeLog::Changes> ChangeLog::take() {
  for (Part part : std::exchange(fleeting, {}))
    forget(part);
  std::optional<Changes> changes;
  hasAsked = true;
  if (!llvm::is_contained(logs, this))
    logs.push_back(this);
  uint64_t now = unheard || !version ? ++version : version.load();
  if (std::exchange(heard, now) == now) {
    changes.emplace().lostEdge = std::exchange(lostEdge, false);
    llvm::append_range(changes->cut, cutBlocks.get());
    auto place = [&](Operation *op) { changes->placed.push_back(op); };
    llvm::append_range(changes->blocks, placedBlocks.get());
    for (Block *block : changes->blocks)
      block->walk(place);
    for (Operation *op : placedOps.get())
      op->walk(place);
    llvm::append_range(changes->modified, modifiedOps.get());
  } else {
    scopes.clear();
    keys.clear();
    parts.clear();
  }
  placedBlocks.clear();
  cutBlocks.clear();
  placedOps.clear();
  modifiedOps.clear();
  return changes;
}
