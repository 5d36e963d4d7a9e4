//===- Snapshot.cpp - A copy of the IR to go back to ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Snapshot.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace lathe;

Snapshot::Snapshot(ArrayRef<Operation *> roots, Host &host) : host(host) {
  for (Operation *root : roots) {
    IRMapping mapping;
    copies.emplace_back(
        root, root->clone(mapping,
                          Operation::CloneOptions::all().cloneOperands(false)));
    for (auto [op, copy] : mapping.getOperationMap()) {
      if (op == root)
        continue;
      host.noteCopy(op, copy);
      for (auto [region, regionCopy] :
           llvm::zip(op->getRegions(), copy->getRegions()))
        host.noteCopy(&region, &regionCopy);
    }
    for (auto [block, copy] : mapping.getBlockMap())
      host.noteCopy(block, copy);
    for (auto [value, copy] : mapping.getValueMap())
      if (value.getDefiningOp() != root)
        host.noteCopy(value.getAsOpaquePointer(), copy.getAsOpaquePointer());
  }
}

void Snapshot::restore() {
  for (auto &[root, copy] : copies) {
    // The IR may be invalid, with uses that reach from one region into another.
    for (Region &region : root->getRegions()) {
      region.walk([&](Operation *op) {
        host.willErase(op);
        op->dropAllUses();
      });
      region.walk([&](Block *block) {
        host.willErase(block);
        block->dropAllUses();
        for (BlockArgument argument : block->getArguments())
          argument.dropAllUses();
      });
    }
    for (auto [region, old] : llvm::zip(root->getRegions(), copy->getRegions()))
      region.takeBody(old);
    root->setLoc(copy->getLoc());
    if (root->getPropertiesStorageSize())
      root->copyProperties(copy->getPropertiesStorage());
    root->setDiscardableAttrs(copy->getRawDictionaryAttrs());
  }
  host.switchToCopies();
  for (auto &[root, copy] : copies)
    root->walk([&](Block *block) { host.didMove(block); });
}
