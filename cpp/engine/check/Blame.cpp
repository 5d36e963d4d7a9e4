//===- Blame.cpp - Which step broke an op ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Blame.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace lathe;

Blame::Symbolic Blame::describe(Operation *op) {
  StringAttr name;
  if (traits.of(op).symbol)
    name = op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
  if (name && isa<FunctionOpInterface>(op))
    return {llvm::hash_combine(name, op->getAttr("function_type")), name};
  llvm::hash_code signature = op->getPropertiesStorageSize()
                                  ? op->hashProperties()
                                  : hash_value(op->getRawDictionaryAttrs());
  for (Value operand : op->getOperands())
    signature =
        llvm::hash_combine(signature, operand ? operand.getType() : Type());
  return {llvm::hash_combine(signature,
                             llvm::hash_combine_range(op->getResultTypes())),
          name};
}

void Blame::survey(Operation *op) {
  if (TraitCache::Traits known = traits.of(op);
      known.symbol || known.symbolUser)
    symbolic[op] = describe(op);
}

void Blame::beginStep(const Step &step) {
  steps.push_back(step);
  if (steps.size() <= run.getMemorySpan())
    return;
  while (!touches.empty() && touches.front().second == steps.front().index)
    touches.pop_front();
  steps.pop_front();
}

void Blame::touched(Operation *op) {
  touches.emplace_back(op, steps.back().index);
  TraitCache::Traits known = traits.of(op);
  if (!known.symbol && !known.symbolUser)
    return;
  Symbolic now = describe(op), &before = symbolic[op];
  if (now.signature == before.signature)
    return;
  now.author = steps.back();
  anyNewSymbolUse |= known.symbolUser;
  for (StringAttr name : {before.name, now.name})
    if (name)
      lastOnName[name] = now.author;
  before = now;
}

void Blame::erased(Operation *op) {
  auto known = symbolic.find(op);
  if (known == symbolic.end())
    return;
  if (known->second.name)
    lastOnName[known->second.name] = steps.back();
  symbolic.erase(known);
}

std::optional<Step> Blame::lastStepOnSymbols(Operation *op) {
  Symbolic own = symbolic.lookup(op);
  std::optional<Step> last = own.author;
  auto consider = [&](StringAttr name) {
    std::optional<Step> step = lastOnName.lookup(name);
    if (step && (!last || step->index > last->index))
      last = step;
  };
  consider(own.name);
  op->getAttrDictionary().walk(
      [&](SymbolRefAttr reference) { consider(reference.getRootReference()); });
  return last;
}

std::optional<Step> Blame::lastStepNear(Operation *op) {
  auto lastStepOn = [&](ArrayRef<Operation *> ops) -> std::optional<Step> {
    llvm::SmallPtrSet<Operation *, 8> wanted(ops.begin(), ops.end());
    for (auto [touched, index] : llvm::reverse(touches))
      if (const Step &step = steps[index - steps.front().index];
          step.kind == StepKind::Pattern && wanted.contains(touched))
        return step;
    return std::nullopt;
  };
  SmallVector<Operation *> producers, children, ancestors;
  for (Value operand : op->getOperands())
    if (operand && operand.getDefiningOp())
      producers.push_back(operand.getDefiningOp());
  for (Region &region : op->getRegions())
    llvm::append_range(children, llvm::make_pointer_range(region.getOps()));
  for (Operation *parent = op; (parent = parent->getParentOp());)
    ancestors.push_back(parent);
  for (ArrayRef<Operation *> ring : {ArrayRef(op), ArrayRef(producers),
                                     ArrayRef(children), ArrayRef(ancestors)})
    if (std::optional<Step> step = lastStepOn(ring))
      return step;

  // Nothing near the op was touched. A name is only certain if it is the one.
  std::optional<Step> only;
  for (const Step &step : steps) {
    if (step.kind != StepKind::Pattern)
      continue;
    if (only && only->pattern != step.pattern)
      return std::nullopt;
    only = step;
  }
  return only;
}

std::optional<Step> Blame::findCulprit(Operation *op) {
  std::optional<Step> step;
  if (symbolic.contains(op))
    step = lastStepOnSymbols(op);
  return step ? step : lastStepNear(op);
}
