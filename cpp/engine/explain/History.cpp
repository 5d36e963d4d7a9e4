//===- History.cpp - Which step led to which ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/explain/History.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace lathe;

static constexpr size_t kMaxChains = 16, kMaxChainLength = 128;

History::Past &History::reach(Operation *op) {
  Link &link = records.back().link;
  for (Value operand : op->getOperands())
    link.fresh |= operand && seenValues.insert(operand).second;
  for (Value result : op->getResults())
    seenValues.insert(result);
  auto [past, isNew] = pasts.try_emplace(op);
  link.fresh |= isNew;
  return past->second;
}

/// Mixes what `op` looks like, but not which op it is, into the signature.
void History::describe(Operation *op) {
  Link &link = records.back().link;
  link.signature = llvm::hash_combine(
      link.signature, op->getName(), op->getRawDictionaryAttrs(),
      op->hashProperties(), llvm::hash_combine_range(op->getResultTypes()));
}

void History::setRoot(Operation *op) {
  Record &record = records.back();
  Past &past = reach(op);
  // If the root has had a step of its own since it was made, then that is
  // where its story continues, and `visitor` is the latest word on it.
  record.link.feedsOnParent = past.author != kNone;
  record.parent = record.link.feedsOnParent ? past.author : past.visitor;
  past.author = kNone;
  past.visitor = currentIndex();
  describe(op);
}

void History::beginStep(const Step &step, Operation *root) {
  recording =
      awake && (step.kind == StepKind::Pattern || step.kind == StepKind::Fold);
  replacing = false;
  if (!recording)
    return;
  if (records.size() > run.getMemorySpan()) {
    records.pop_front();
    ++forgotten;
  }
  records.push_back({Link{step}});
  // A fold's first change may be to a constant that it makes.
  if (step.kind == StepKind::Pattern)
    setRoot(root);
}

void History::notifyOperationInserted(Operation *op,
                                      OpBuilder::InsertPoint previous) {
  if (awake)
    previous.isSet() ? state.changed(op) : state.made(op);
  if (!recording)
    return;
  records.back().link.inPlace = false;
  if (!previous.isSet())
    pasts[op] = {currentIndex()};
  Past &past = reach(op);
  past.author = past.visitor = currentIndex();
  touched.insert(op);
}

void History::notifyOperationReplaced(Operation *op, ValueRange values) {
  replacing = true;
  if (!awake)
    return;
  state.replaced(op, values);
  if (recording && records.back().link.step.kind == StepKind::Fold)
    setRoot(op);
  // The constant that stands in for an equal one is no news to the next step.
  if (!recording)
    seenValues.insert(values.begin(), values.end());
}

void History::notifyOperationModified(Operation *op) {
  if (awake)
    state.changed(op);
  if (!recording)
    return;
  if (!replacing && records.back().link.step.kind == StepKind::Fold)
    setRoot(op);
  Past &past = reach(op);
  past.visitor = currentIndex();
  if (!replacing)
    past.author = currentIndex();
  touched.insert(op);
}

void History::notifyOperationErased(Operation *op) {
  if (!awake)
    return;
  state.erased(op);
  if (recording) {
    Record &record = records.back();
    record.link.inPlace = false;
    Index author = reach(op).author;
    if (!record.link.feedsOnParent && author != currentIndex())
      record.parent = std::max(record.parent, author);
    touched.erase(op);
  }
  replacing = false;
  pasts.erase(op);
}

void History::notifyBlockInserted(Block *block, Region *previous,
                                  Region::iterator) {
  if (awake && !previous)
    state.made(block);
}

void History::notifyUnreported(Operation *op) {
  if (awake)
    state.changed(op);
}

void History::endStep(const Step &step) {
  if (!awake)
    return;
  uint64_t now = state.endStep();
  if (!recording)
    return;
  Link &link = records.back().link;
  link.state = now;
  link.step = step;
  link.growth = run.getGrowth();
  link.signature = llvm::hash_combine(link.signature, step.kind, step.pattern);
  for (Operation *op : touched.get()) {
    describe(op);
    for (NamedAttribute attribute : op->getAttrs())
      if (auto integer = dyn_cast<IntegerAttr>(attribute.getValue()))
        link.weight += std::abs(integer.getValue().signedRoundToDouble());
  }
  touched.clear();
  recording = false;
}

void History::finish(Outcome &outcome) {
  if (outcome.stopReason != StopReason::ConfigLimit &&
      outcome.stopReason != StopReason::RewriteBound)
    return;

  // One chain for the latest step of each pattern and of each kind of fold.
  llvm::DenseSet<std::pair<unsigned, const void *>> actors;
  for (Index last = currentIndex();
       find(last) && outcome.chains.size() < kMaxChains; --last) {
    const Step &step = find(last)->link.step;
    if (!actors
             .insert({step.pattern, step.kind == StepKind::Fold
                                        ? step.root.name.getAsOpaquePointer()
                                        : nullptr})
             .second)
      continue;
    std::vector<Link> &chain = outcome.chains.emplace_back();
    for (const Record *record = find(last);
         record && chain.size() < kMaxChainLength;
         record = find(record->parent))
      chain.push_back(record->link);
    std::reverse(chain.begin(), chain.end());
  }

  llvm::MapVector<std::pair<unsigned, OperationName>, uint64_t> made;
  llvm::DenseMap<OperationName, uint64_t> totals;
  for (Operation *root : run.getRoots())
    root->walk([&](Operation *op) {
      ++totals[op->getName()];
      const Record *creator = find(pasts.lookup(op).creator);
      if (creator && creator->link.step.kind == StepKind::Pattern)
        ++made[{creator->link.step.pattern, op->getName()}];
    });
  for (auto &[key, count] : made)
    if (count > 1)
      outcome.accumulated.push_back(
          {key.first, key.second, totals[key.second]});
}
