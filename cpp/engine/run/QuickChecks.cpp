//===- QuickChecks.cpp - Cheap parts of MLIR's verifier -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/QuickChecks.h"

#include "mlir/IR/SymbolTable.h"

using namespace mlir;
using namespace lathe;

TraitCache::Traits TraitCache::lookUp(Operation *op) {
  // `isa<SymbolOpInterface>` also asks whether this one op has a name.
  return {op->hasTrait<OpTrait::IsTerminator>(),
          op->mightHaveTrait<OpTrait::IsTerminator>(),
          op->mightHaveTrait<OpTrait::NoTerminator>(),
          op->hasTrait<OpTrait::IsIsolatedFromAbove>(),
          op->getName().hasInterface<SymbolOpInterface>(),
          isa<SymbolUserOpInterface>(op),
          op->hasTrait<OpTrait::SymbolTable>()};
}

bool lathe::isWellFormed(Block &block, TraitCache &traits) {
  Region *region = block.getParent();
  if (block.isEntryBlock() && !block.hasNoPredecessors())
    return false;
  if (block.empty() || !traits.of(&block.back()).mayTerminate)
    return region->hasOneBlock() &&
           traits.of(region->getParentOp()).mayLackTerminator;
  Operation *beforeLast = block.back().getPrevNode();
  return !(beforeLast && traits.of(beforeLast).terminator) &&
         llvm::all_of(block.getSuccessors(), [&](Block *successor) {
           return successor && successor->getParent() == region &&
                  !successor->isEntryBlock();
         });
}

bool lathe::verifiesAlone(Operation *op) {
  return !op->isRegistered() || succeeded(op->getName().verifyInvariants(op));
}

void Looks::mix(uint64_t word) {
  hash = llvm::rotl(hash ^ word, 29) * 0x9e3779b97f4a7c15;
}

Looks::Looks(Operation *op)
    : hash(op->getPropertiesStorageSize() ? size_t(op->hashProperties()) : 0) {
  auto add = [&](auto uniqued) {
    mix(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  auto addArguments = [&](Block &block) {
    mix(block.getNumArguments());
    for (BlockArgument argument : block.getArguments())
      add(argument.getType());
  };
  add(op->getName());
  add(op->getRawDictionaryAttrs());
  if (Operation *parent = op->getParentOp()) {
    add(parent->getName());
    mix(!op->getNextNode());
  }
  mix(op->getNumOperands());
  for (OpOperand &operand : op->getOpOperands())
    add(operand.get() ? operand.get().getType() : Type());
  for (OpResult result : op->getResults())
    add(result.getType());
  for (BlockOperand &successor : op->getBlockOperands())
    if (successor.get())
      addArguments(*successor.get());
  for (Region &region : op->getRegions()) {
    mix(region.getRegionNumber());
    llvm::for_each(region, addArguments);
  }
}

bool Lookalikes::isRepeat(Operation *op, Looks looks) {
  // The largest keys are reserved in a `DenseSet`.
  return op->getNextNode() && !op->getNumSuccessors() &&
         !seen.insert(looks.hash >> 1).second;
}
