//===- Recorder.cpp - Logs what each step does ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Recorder.h"

using namespace mlir;
using namespace lathe;

llvm::hash_code lathe::lookOf(Operation *op) {
  llvm::hash_code hash = llvm::hash_combine(
      op->getName().getAsOpaquePointer(),
      op->getRawDictionaryAttrs().getAsOpaquePointer(), op->hashProperties(),
      op->getNumOperands(), op->getNumRegions());
  for (Type type : op->getResultTypes())
    hash = llvm::hash_combine(hash, type.getAsOpaquePointer());
  return hash;
}

OpPicture::OpPicture(Operation *op)
    : address(op), op(op), look(lookOf(op)), operands(op->getOperands()),
      results(op->getResults()), successors(op->getSuccessors()) {}

void OpPicture::describe(Log &log, bool isCurrent) const {
  const void *place = nullptr;
  uint64_t weight = 0;
  if (isCurrent) {
    if (address->getBlock() && !address->hasTrait<OpTrait::ConstantLike>())
      if (Operation *next = address->getNextNode())
        place = next->getNumResults() ? next->getResult(0).getAsOpaquePointer()
                                      : next;
    for (NamedAttribute attribute : address->getAttrs())
      if (auto integer = dyn_cast<IntegerAttr>(attribute.getValue()))
        weight = llvm::SaturatingAdd(
            weight, integer.getValue().abs().getLimitedValue());
  }
  log.add("OpState", address, op, uint64_t(look), operands, results, successors,
          place, weight);
}

void Recorder::beginStep(const Step &step, Operation *root) {
  detailed = awake;
  replacing = false;
  if (step.index > numStepsAtTrim + 100'000 + 4 * run.getInputSize()) {
    log.dropFront(sizeAtTrim);
    numStepsAtTrim = step.index;
    sizeAtTrim = log.size();
  }
  if (!detailed)
    return;
  log.add("Matched", root);
  OpPicture(root).describe(log, /*isCurrent=*/false);
}

void Recorder::touch(const char *event, Operation *op) {
  log.add(event, op);
  if (detailed)
    touched.insert(op);
}

void Recorder::notifyOperationReplaced(Operation *op, ValueRange values) {
  replacing = true;
  log.add("Replaced", op, OpSketch(op), values);
  if (detailed)
    OpPicture(op).describe(log, /*isCurrent=*/false);
}

void Recorder::notifyOperationErased(Operation *op) {
  replacing = false;
  log.add("Erased", op, op->getBlock() ? op->getNextNode() : nullptr);
  if (!detailed)
    return;
  OpPicture(op).describe(log, /*isCurrent=*/false);
  touched.erase(op);
}

void Recorder::notifyBlockInserted(Block *block, Region *previous,
                                   Region::iterator) {
  if (detailed && !previous)
    log.add("BlockMade", block, block->getArguments());
}

void Recorder::endStep(const Step &step) {
  if (detailed) {
    for (Operation *op : touched.get())
      OpPicture(op).describe(log, /*isCurrent=*/true);
    touched.clear();
  }
  log.add("StepEnded", step);
}
