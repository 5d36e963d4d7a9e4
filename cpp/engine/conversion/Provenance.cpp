//===- Provenance.cpp - Which pattern gave which value --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Provenance.h"

#include "engine/check/Dominance.h"

#include "mlir/IR/Dominance.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace lathe;

void Provenance::beginPattern(const Step &step) {
  // A pattern that declined did not use up its number.
  notifyRolledBack(step.index);
  records.push_back({step});
  running = true;
}

void Provenance::notifyRolledBack(uint64_t firstStep) {
  while (!records.empty() && records.back().step.index >= firstStep)
    records.pop_back();
  running &= !records.empty();
}

void Provenance::placed(Operation *op, bool isNew) {
  if (running)
    isNew ? records.back().made.push_back(op)
          : records.back().moved.push_back(op);
}

void Provenance::replaced(Operation *op) {
  if (running)
    records.back().replaced.emplace_back(op, OpSketch(op));
}

void Provenance::commitReplacement(Operation *op, ValueRange values) {
  for (Value value : values)
    replacements.emplace_back(op, value);
}

const Provenance::Record *Provenance::findMaker(Operation *op) const {
  for (const Record &record : llvm::reverse(records))
    if (llvm::is_contained(record.made, op))
      return &record;
  return nullptr;
}

std::optional<Step> Provenance::makerOf(Operation *op) const {
  const Record *record = findMaker(op);
  return record ? std::optional(record->step) : std::nullopt;
}

std::optional<Step> Provenance::replacerOf(Value value) const {
  auto replacement = llvm::find_if(
      replacements, [&](const auto &entry) { return entry.second == value; });
  if (replacement != replacements.end())
    for (const Record &record : records)
      if (llvm::is_contained(llvm::make_first_range(record.replaced),
                             replacement->first))
        return record.step;
  return std::nullopt;
}

Event Provenance::explain(OpOperand &use) const {
  // The op that now stands where each erased op stood.
  DenseMap<Operation *, Operation *> heirs;
  for (auto [op, next] : llvm::reverse(erasures))
    heirs[op] = heirs.lookup_or(next, next);

  DominanceInfo dominance;
  auto blame = [&](const Record &record, std::optional<ReplacedOp> replaced) {
    Touched<Operation> placed;
    for (Operation *op :
         llvm::concat<Operation *const>(record.made, record.moved))
      placed.insert(op);
    Event event = explainDominance(use, placed, replaced);
    event.step = record.step;
    return event;
  };

  // The user is innocent if the value stands for one that did dominate it.
  llvm::SetVector<Value> sources;
  sources.insert(use.get());
  for (size_t index = 0; index < sources.size(); ++index)
    if (Operation *op = sources[index].getDefiningOp(); op && isBridge(op))
      sources.insert_range(op->getOperands());
  DenseSet<std::pair<Operation *, Value>> given(replacements.begin(),
                                                replacements.end());
  for (const Record &record : records)
    for (auto [op, sketch] : record.replaced)
      for (Value value : sources)
        if (Operation *heir = heirs.lookup(op);
            heir &&
            (given.contains({op, value}) ||
             llvm::is_contained(record.made, value.getDefiningOp())) &&
            dominance.dominates(heir, use.getOwner()) &&
            !dominance.properlyDominates(value, heir))
          return blame(record, ReplacedOp{sketch, heir});

  for (const Record &record : llvm::reverse(records))
    if (record.step.byUser &&
        (llvm::is_contained(record.moved, use.getOwner()) ||
         llvm::is_contained(record.moved, use.get().getDefiningOp())))
      return blame(record, std::nullopt);

  const Record *record = findMaker(use.getOwner());
  for (Value value : sources)
    record = record ? record : findMaker(value.getDefiningOp());
  if (!record)
    return {};
  for (auto [op, sketch] : llvm::reverse(record->replaced))
    if (Operation *heir = heirs.lookup(op))
      return blame(*record, ReplacedOp{sketch, heir});
  return blame(*record, std::nullopt);
}

void Provenance::finish(Outcome &outcome) {
  if (outcome.events.empty() || outcome.events.back().kind != "dominance")
    return;
  Operation *root = run.getRoots().front();
  // The driver frees some ops without notice.
  DenseSet<Operation *> known(llvm::from_range,
                              llvm::make_first_range(erasures));
  root->walk([&](Operation *op) { known.insert(op); });
  for (Operation *&next : llvm::make_second_range(erasures))
    next = known.contains(next) ? next : nullptr;

  if (OpOperand *use = findUndominatedUse(root))
    if (Event event = explain(*use); event.step)
      outcome.events.back() = std::move(event);
}
