//===- StateHash.cpp - Has the IR been like this before -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/explain/StateHash.h"

using namespace mlir;
using namespace lathe;

uint64_t StateHash::labelOf(const void *address) const {
  return labels.lookup_or(address, uint64_t(llvm::hash_value(address)));
}

uint64_t StateHash::labelOf(Operation *op) const {
  if (op && op->getNumResults())
    return labelOf(op->getResult(0).getAsOpaquePointer());
  return labelOf(static_cast<const void *>(op));
}

uint64_t StateHash::hashContents(Operation *op) const {
  llvm::hash_code hash = llvm::hash_combine(
      op->getName(), op->getRawDictionaryAttrs(), op->hashProperties(),
      llvm::hash_combine_range(op->getResultTypes()));
  for (Value operand : op->getOperands())
    hash = llvm::hash_combine(hash, labelOf(operand.getAsOpaquePointer()));
  for (Block *successor : op->getSuccessors())
    hash = llvm::hash_combine(hash, labelOf(successor));
  return hash;
}

void StateHash::made(Operation *op) {
  touched.insert(op);
  unlabelled.insert(op);
  terms[op] = 0;
  // The driver frees some ops without notice, and `op` may lie where one did.
  for (Value result : op->getResults())
    labels.erase(result.getAsOpaquePointer());
}

void StateHash::made(Block *block) {
  labels[block] = 0;
  for (BlockArgument argument : block->getArguments())
    labels[argument.getAsOpaquePointer()] =
        llvm::hash_combine(argument.getArgNumber(), argument.getType());
}

void StateHash::replaced(Operation *op, ValueRange values) {
  for (auto [result, value] : llvm::zip(op->getResults(), values))
    if (value && unlabelled.contains(value.getDefiningOp()))
      labels.try_emplace(value.getAsOpaquePointer(),
                         labelOf(result.getAsOpaquePointer()));
}

void StateHash::erased(Operation *op) {
  // An op that was never touched is not in the sum, but its loss must show.
  sum -= terms.lookup_or(op, labelOf(op));
  terms.erase(op);
  labels.erase(op);
  for (Value result : op->getResults())
    labels.erase(result.getAsOpaquePointer());
  touched.erase(op);
  unlabelled.erase(op);
}

uint64_t StateHash::endStep() {
  for (Operation *op : unlabelled.get()) {
    uint64_t contents = hashContents(op);
    if (!op->getNumResults())
      labels[op] = contents;
    for (OpResult result : op->getResults())
      labels.try_emplace(
          result.getAsOpaquePointer(),
          llvm::hash_combine(contents, result.getResultNumber()));
  }
  for (Operation *op : touched.get()) {
    // To move an op is progress too, but the driver moves constants at will.
    bool stays = op->getBlock() && !op->hasTrait<OpTrait::ConstantLike>();
    uint64_t term =
        llvm::hash_combine(labelOf(op), hashContents(op),
                           labelOf(stays ? op->getNextNode() : nullptr));
    sum += term - std::exchange(terms[op], term);
  }
  touched.clear();
  unlabelled.clear();
  return sum;
}
