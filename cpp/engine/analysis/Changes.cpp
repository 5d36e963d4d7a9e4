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
static thread_local Listener *follower = nullptr;
/// The last version up to which `follower` has heard everything.
static thread_local uint64_t heard = 0;

uint64_t lathe::getIRVersion() {
  return unheard || !version ? ++version : version.load();
}

void lathe::noteUnknownChange() {
  if (version.load(std::memory_order_relaxed))
    ++version;
}

bool lathe::followChanges(Listener &listener) {
  uint64_t now = getIRVersion();
  bool same = std::exchange(follower, &listener) == &listener;
  return std::exchange(heard, now) == now && same;
}

/// Counts a change, and returns the follower unless it has missed one.
static Listener *advance() {
  if (!version.load(std::memory_order_relaxed) || version++ != heard)
    return nullptr;
  ++heard;
  return follower;
}

namespace {
struct ChangeListener final : Listener {
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    if (Listener *next = advance())
      next->notifyOperationInserted(op, previous);
  }
  void notifyOperationModified(Operation *op) override {
    if (Listener *next = advance())
      next->notifyOperationModified(op);
  }
  void notifyOperationErased(Operation *op) override {
    if (Listener *next = advance())
      next->notifyOperationErased(op);
  }
  void notifyBlockInserted(Block *block, Region *previous,
                           Region::iterator position) override {
    if (Listener *next = advance())
      next->notifyBlockInserted(block, previous, position);
  }
  void notifyBlockErased(Block *block) override {
    if (Listener *next = advance())
      next->notifyBlockErased(block);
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
