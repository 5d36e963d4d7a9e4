//===- Scope.cpp - The IR that an analysis reads --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "engine/run/Ancestry.h"
#include "engine/support/Text.h"
#include "engine/support/Verifier.h"
#include "engine/tools/CallbackPass.h"

using namespace mlir;
using namespace lathe;

Operation *lathe::scopeOf(Operation *op, bool whole) {
  while (!isTopLevel(op) && op != opOfRunningPass() &&
         (whole || !op->hasTrait<OpTrait::IsIsolatedFromAbove>()))
    op = op->getParentOp();
  return op;
}

Operation *lathe::scopeOf(Value value, bool whole) {
  Operation *producer = value.getDefiningOp();
  if (producer && isTopLevel(producer))
    return producer;
  Operation *parent = value.getParentBlock()->getParentOp();
  return parent ? scopeOf(parent, whole) : nullptr;
}

llvm::Expected<Operation *> lathe::scopeOfUses(Operation *symbol) {
  if (symbol == opOfRunningPass() && !isTopLevel(symbol))
    return misuse("a pass on " + describe(symbol) +
                  " cannot look for its users, which are outside of it; run "
                  "the pass on the op around it");
  return scopeOf(symbol, /*whole=*/true);
}

void lathe::walkValues(Operation *scope, function_ref<void(Value)> visit) {
  for (Region &region : scope->getRegions())
    for (Block &block : region) {
      llvm::for_each(block.getArguments(), visit);
      for (Operation &op : block) {
        llvm::for_each(op.getResults(), visit);
        walkValues(&op, visit);
      }
    }
}

void lathe::walkSymbolRefs(Operation *op,
                           function_ref<void(SymbolRefAttr)> visit) {
  op->getAttrDictionary().walk<WalkOrder::PreOrder>([&](SymbolRefAttr ref) {
    visit(ref);
    return WalkResult::skip();
  });
}

llvm::Error lathe::checkAnalyzable(Operation *scope) {
  if (!scope->hasTrait<OpTrait::IsIsolatedFromAbove>())
    return misuse(describe(scope) + " is in no function or module; insert it "
                                    "before you ask about it");
  if (auto complaint = Verifier(scope->getContext()).verify(scope))
    return misuse("this analysis needs IR that verifies, so a pattern should "
                  "ask before it changes anything: " +
                  complaint->str());
  Operation *stray = nullptr;
  walkValues(scope, [&](Value value) {
    for (Operation *user : value.getUsers())
      if (!scope->isProperAncestor(user))
        stray = user;
  });
  if (stray)
    return misuse(describe(stray) + " uses a value of " + describe(scope) +
                  " but is not in it; insert or erase it first");
  return llvm::Error::success();
}
