//===- Changes.cpp - Has the IR changed? ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Changes.h"

#include <atomic>

using namespace mlir;
using namespace lathe;
using Listener = RewriterBase::Listener;

/// Zero until someone asks, which spares threads from contending for it.
static std::atomic<uint64_t> version = 0;

static thread_local bool unheard = false;
/// Only a thread that has asked a follower is sure to hold the GIL.
static thread_local bool hasAsked = false;
static auto &followers = *new std::vector<Follower *>;

void lathe::noteUnknownChange() {
  if (version.load(std::memory_order_relaxed))
    ++version;
}

bool Follower::follow() {
  hasAsked = true;
  if (!llvm::is_contained(followers, this))
    followers.push_back(this);
  uint64_t now = unheard || !version ? ++version : version.load();
  return std::exchange(heard, now) == now;
}

Follower::~Follower() { llvm::erase(followers, this); }

/// Counts a change, and tells the followers that have not missed one.
static void tellFollowers(function_ref<void(Follower &)> notify) {
  if (!version.load(std::memory_order_relaxed))
    return;
  uint64_t before = version++;
  if (!hasAsked)
    return;
  llvm::erase_if(followers,
                 [&](Follower *one) { return one->heard != before; });
  for (Follower *follower : followers) {
    ++follower->heard;
    notify(*follower);
  }
}

void lathe::noteSilentMoves() {
  tellFollowers([](Follower &next) { next.notifySilentMoves(); });
}

namespace {
struct ChangeListener final : Listener {
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    tellFollowers(
        [&](Follower &next) { next.notifyOperationInserted(op, previous); });
  }
  void notifyOperationModified(Operation *op) override {
    tellFollowers([&](Follower &next) { next.notifyOperationModified(op); });
  }
  void notifyOperationErased(Operation *op) override {
    tellFollowers([&](Follower &next) { next.notifyOperationErased(op); });
  }
  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator position) override {
    tellFollowers([&](Follower &next) {
      next.notifyBlockInserted(block, previous, position);
    });
  }
  void notifyBlockErased(Block *block) override {
    tellFollowers([&](Follower &next) { next.notifyBlockErased(block); });
  }
};
} // namespace

Listener &lathe::changeListener() {
  static ChangeListener listener;
  return listener;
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
// Cache
//===----------------------------------------------------------------------===//

/// Other IR may be a draft, which is freed without notice.
bool Cache::countIfInScope(Operation *op) {
  while (op && !scopes.contains(op))
    op = op->getParentOp();
  numChanges += op != nullptr;
  return op;
}

void Cache::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  if (countIfInScope(op))
    placedOps.insert(op);
}

void Cache::notifyOperationModified(Operation *op) {
  if (countIfInScope(op))
    modifiedOps.insert(op);
}

void Cache::notifyBlockInserted(Block *block, Region *, Region::iterator) {
  if (countIfInScope(block->getParentOp()))
    placedBlocks.insert(block);
}

void Cache::notifyOperationErased(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      notifyBlockErased(&block);
  forget(op);
  placedOps.erase(op);
  modifiedOps.erase(op);
  scopes.erase(op);
}

void Cache::notifyBlockErased(Block *block) {
  for (Operation &op : *block)
    notifyOperationErased(&op);
  forget(block);
  placedBlocks.erase(block);
}

void Cache::catchUp() {
  if (follow()) {
    auto place = [&](Operation *op) { update(op, /*placed=*/true); };
    for (Block *block : placedBlocks.get()) {
      update(block);
      block->walk(place);
    }
    for (Operation *op : placedOps.get())
      op->walk(place);
    for (Operation *op : modifiedOps.get())
      update(op, /*placed=*/false);
  } else {
    scopes.clear();
    numChanges = 0;
    reset();
  }
  placedBlocks.clear();
  placedOps.clear();
  modifiedOps.clear();
}

bool ChangedOps::take(Operation *scope, function_ref<void(Operation *)> visit) {
  visitor = visit;
  catchUp();
  return !scopes.insert(scope).second;
}

void ChangedOps::update(Operation *op, bool) { visitor(op); }
