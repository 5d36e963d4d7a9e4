//===- Inliner.cpp - How MLIR's inliner treats defined ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/OpModel.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace lathe;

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
  return definition.parents.empty() ||
         llvm::is_contained(definition.parents,
                            dest->getParentOp()->getName().getIdentifier());
}

namespace {
struct DefinedInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  const Origin &origin() const {
    return *cast<DefinedDialect>(getDialect())->origin;
  }

  bool isLegalToInline(Operation *call, Operation *callable,
                       bool) const override {
    Region *body = cast<CallableOpInterface>(callable).getCallableRegion();
    return body && canInlineInto(*body, *call->getParentRegion()) &&
           !call->hasAttr("no_inline") && !callable->hasAttr("no_inline") &&
           origin().allows("is_legal_to_inline_call", call, {call, callable});
  }

  bool isLegalToInline(Region *dest, Region *source, bool,
                       IRMapping &) const override {
    Operation *owner = dest->getParentOp();
    if (!source->hasOneBlock() &&
        (owner->hasTrait<OpTrait::SingleBlock>() ||
         owner->hasTrait<OpTrait::NoTerminator>() ||
         owner->hasTrait<OpTrait::HasOnlyGraphRegion>()))
      return false;
    return origin().allows("is_legal_to_inline_region", owner, {dest, source});
  }

  bool isLegalToInline(Operation *op, Region *dest, bool,
                       IRMapping &) const override {
    const OpDefinition *definition = lookupDefinition(op->getName());
    return definition &&
           (!isa_and_present<CallableOpInterface>(op->getParentOp()) ||
            canLeaveCallable(*definition, op, dest)) &&
           origin().allows("is_legal_to_inline_op", op, {op, dest});
  }

  void handleTerminator(Operation *op, Block *next) const override {
    if (!op->hasTrait<OpTrait::ReturnLike>())
      return;
    OpBuilder builder(op);
    builder.create(op->getLoc(), builder.getStringAttr("cf.br"),
                   op->getOperands(), {}, {}, next);
    op->erase();
  }

  void handleTerminator(Operation *op, ValueRange replaced) const override {
    for (auto [result, value] : llvm::zip(replaced, op->getOperands()))
      result.replaceAllUsesWith(value);
  }

  Operation *materializeCallConversion(OpBuilder &builder, Value input,
                                       Type type, Location loc) const override {
    return origin().make("materialize_call_conversion", builder, loc,
                         {input, type});
  }
};
} // namespace

std::unique_ptr<DialectInterface> lathe::makeInliner(DefinedDialect *dialect) {
  return std::make_unique<DefinedInliner>(dialect);
}
