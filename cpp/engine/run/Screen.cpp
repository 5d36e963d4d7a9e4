//===- Screen.cpp - A quick look at large input ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Screen.h"

#include "engine/run/LocalCheck.h"

using namespace mlir;
using namespace lathe;

bool lathe::passesScreen(Operation *root, ArrayRef<Operation *> ops) {
  SmallVector<Operation *> parents;
  auto isSound = [&](Operation *op) {
    for (Region &region : op->getRegions())
      if (!llvm::all_of(region, isWellFormed))
        return false;
    if (op->getNumRegions())
      parents.push_back(op);
    return verifiesAlone(op);
  };
  if (!isSound(root))
    return false;

  Lookalikes lookalikes;
  // Most operands are defined earlier in their own block. The rest need every
  // block to be sound first.
  SmallVector<OpOperand *> distant;
  for (Operation *op : ops) {
    for (OpOperand &operand : op->getOpOperands()) {
      Value value = operand.get();
      if (!value)
        return false;
      Operation *producer = value.getDefiningOp();
      if (producer ? producer->getBlock() != op->getBlock() ||
                         !producer->isBeforeInBlock(op)
                   : value.getParentBlock() != op->getBlock())
        distant.push_back(&operand);
    }
    if (!lookalikes.isRepeat(op) && !isSound(op))
      return false;
  }

  for (Operation *op : llvm::reverse(parents))
    if (op->isRegistered() && failed(op->getName().verifyRegionInvariants(op)))
      return false;
  DominanceInfo dominance;
  return llvm::all_of(distant, [&](OpOperand *operand) {
    return operand->get().getParentBlock() &&
           dominance.properlyDominates(operand->get(), operand->getOwner());
  });
}
