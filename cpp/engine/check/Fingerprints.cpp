//===- Fingerprints.cpp - Finds changes that were not announced -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/check/Fingerprints.h"

using namespace mlir;
using namespace lathe;

/// `OperationFingerPrint` also covers the parent and the blocks of an op, which
/// change when the rewriter announces a block and not the op.
static llvm::hash_code fingerprint(Operation *op) {
  return llvm::hash_combine(op->getRawDictionaryAttrs(), op->hashProperties(),
                            llvm::hash_combine_range(op->getOperands()),
                            llvm::hash_combine_range(op->getResultTypes()));
}

void Fingerprints::beginAttempt(unsigned, Operation *) {
  if (!std::exchange(stale, false))
    return;
  before.clear();
  for (Operation *root : run.getRoots())
    root->walk([&](Operation *op) { before[op] = fingerprint(op); });
}

void Fingerprints::notifyOperationInserted(Operation *op,
                                           OpBuilder::InsertPoint) {
  // What is in a new op is the pattern's to arrange.
  op->walk([&](Operation *nested) { before.erase(nested); });
}

void Fingerprints::notifyOperationModified(Operation *op) { before.erase(op); }

void Fingerprints::endStep(const Step &step) {
  if (step.kind != StepKind::Pattern || step.byUser)
    return;
  for (Operation *root : run.getRoots())
    root->walk([&](Operation *op) {
      auto known = before.find(op);
      if (known != before.end() && known->second != fingerprint(op))
        run.notifyUnreported(op);
    });
}
