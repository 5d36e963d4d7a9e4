//===- HandleKeeper.cpp - Tells the host of erased IR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/HandleKeeper.h"

using namespace mlir;
using namespace lathe;

void HandleKeeper::watch(Block *block) {
  // The driver leaves the signatures of functions and the like alone.
  if (block->args_empty() ||
      (block->getParentOp() && block->isEntryBlock() &&
       block->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>()))
    return;
  for (BlockArgument argument : block->getArguments())
    arguments.insert(argument.getAsOpaquePointer());
}

void HandleKeeper::survey(Operation *op) {
  if (!op->getPrevNode())
    watch(op->getBlock());
}

void HandleKeeper::notifyOperationErased(Operation *op) { host.willErase(op); }

void HandleKeeper::notifyBlockInserted(Block *block, Region *previous,
                                       Region::iterator) {
  watch(block);
  if (previous)
    host.didMove(block);
}

void HandleKeeper::notifyBlockErased(Block *block) {
  host.willErase(block);
  for (BlockArgument argument : block->getArguments())
    arguments.erase(argument.getAsOpaquePointer());
}

void HandleKeeper::endIteration() {
  if (arguments.empty())
    return;
  llvm::DenseSet<const void *> missing = std::exchange(arguments, {});
  for (Operation *root : run.getRoots())
    root->walk([&](Block *block) {
      for (BlockArgument argument : block->getArguments())
        missing.erase(argument.getAsOpaquePointer());
      watch(block);
    });
  for (const void *argument : missing)
    host.didEraseArgument(argument);
}
