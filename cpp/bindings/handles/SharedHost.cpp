//===- SharedHost.cpp - The interpreter, as threads see it ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/handles/SharedHost.h"

using namespace mlir;
using namespace lathe;

void SharedHost::willErase(Operation *op) {
  if (!watched.contains(op) &&
      llvm::none_of(op->getOpOperands(),
                    [&](OpOperand &use) { return watched.contains(&use); }))
    return;
  nb::gil_scoped_acquire gil;
  handles::expire(op);
}

bool SharedHost::isWatched(Block *block) const {
  return watched.contains(block) ||
         llvm::any_of(block->getArguments(), [&](Value argument) {
           return watched.contains(argument.getAsOpaquePointer());
         });
}

void SharedHost::willErase(Block *block) {
  if (!isWatched(block))
    return;
  nb::gil_scoped_acquire gil;
  handles::expire(block);
}

void SharedHost::didMove(Block *block) {
  if (!isWatched(block))
    return;
  nb::gil_scoped_acquire gil;
  handles::reparent(block);
}

void SharedHost::didEraseArgument(const void *argument) {
  if (!watched.contains(argument))
    return;
  nb::gil_scoped_acquire gil;
  handles::expireArgumentAddress(argument);
}
