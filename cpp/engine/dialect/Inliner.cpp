//===- Inliner.cpp - How MLIR's inliner treats defined ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Inliner.h"

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/OpModel.h"
#include "engine/support/Text.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace lathe;

static const Origin &originOf(const DialectInterface &interface) {
  return *cast<DefinedDialect>(interface.getDialect())->origin;
}

/// MLIR's inliner needs each block to end in a branch or a return, and keeps
/// the order of the ops, which in a graph may have uses before definitions.
static bool canInlineInto(Region &body, Region &dest) {
  if (mayBeGraphRegion(body) && mayHaveSSADominance(dest))
    return false;
  return llvm::all_of(body, [](Block &block) {
    return !block.empty() && (block.back().hasSuccessors() ||
                              block.back().hasTrait<OpTrait::ReturnLike>());
  });
}

bool DefinedInliner::isLegalToInline(Operation *call, Operation *callable,
                                     bool) const {
  Region *body = cast<CallableOpInterface>(callable).getCallableRegion();
  return body && canInlineInto(*body, *call->getParentRegion()) &&
         !call->hasAttr("no_inline") && !callable->hasAttr("no_inline") &&
         originOf(*this).allows("is_legal_to_inline_call", call,
                                {{call}, {callable}});
}

bool DefinedInliner::isLegalToInline(Region *dest, Region *source, bool,
                                     IRMapping &) const {
  Operation *owner = dest->getParentOp();
  if (!source->hasOneBlock() &&
      (owner->hasTrait<OpTrait::SingleBlock>() ||
       owner->hasTrait<OpTrait::NoTerminator>() ||
       owner->hasTrait<OpTrait::HasOnlyGraphRegion>()))
    return false;
  return originOf(*this).allows("is_legal_to_inline_region", owner,
                                {{dest}, {source}});
}

/// Whether `op`, which is directly in a callable, is valid in `dest`.
static bool canLeaveCallable(const OpDefinition &definition, Operation *op,
                             Region *dest) {
  if (op->hasTrait<OpTrait::ReturnLike>())
    return canInlineInto(*op->getParentRegion(), *dest) &&
           (op->getParentRegion()->hasOneBlock() ||
            op->getContext()->getLoadedDialect("cf"));
  // Nothing says what such a terminator gives to the caller.
  if (op->hasTrait<OpTrait::IsTerminator>() && !op->hasSuccessors())
    return false;
  ArrayRef<StringAttr> parents = definition.namesFor("parents");
  return parents.empty() ||
         llvm::is_contained(parents,
                            dest->getParentOp()->getName().getIdentifier());
}

bool DefinedInliner::isLegalToInline(Operation *op, Region *dest, bool,
                                     IRMapping &) const {
  const OpDefinition *definition = lookupDefinition(op->getName());
  return definition &&
         (!isa_and_present<CallableOpInterface>(op->getParentOp()) ||
          canLeaveCallable(*definition, op, dest)) &&
         originOf(*this).allows("is_legal_to_inline_op", op, {{op}, {dest}});
}

void DefinedInliner::handleTerminator(Operation *op, Block *next) const {
  if (!op->hasTrait<OpTrait::ReturnLike>())
    return;
  OpBuilder builder(op);
  builder.create(op->getLoc(), builder.getStringAttr("cf.br"),
                 op->getOperands(), {}, {}, next);
  op->erase();
}

void DefinedInliner::handleTerminator(Operation *op,
                                      ValueRange replaced) const {
  for (auto [result, value] : llvm::zip(replaced, op->getOperands()))
    result.replaceAllUsesWith(value);
}

Operation *DefinedInliner::materializeCallConversion(OpBuilder &builder,
                                                     Value input, Type type,
                                                     Location loc) const {
  StringRef hook = "materialize_call_conversion";
  if (!originOf(*this).has(hook))
    return nullptr;
  Operation *made = nullptr;
  (void)originOf(*this).call(
      hook, loc, {{input}, {type}}, [&](const Datum &answer) -> llvm::Error {
        if (answer.isNone())
          return llvm::Error::success();
        Operation *op = answer.as<Operation *>();
        if (!op || op->getBlock() || op->getOperands() != ValueRange(input) ||
            op->getResultTypes() != TypeRange(type))
          return misuse(hook + "() must return None, or a new op that takes "
                               "just that value and gives just that type");
        // Python owns the original, which must not keep using the value.
        made = builder.clone(*op);
        op->setOperands({});
        return llvm::Error::success();
      });
  return made;
}
