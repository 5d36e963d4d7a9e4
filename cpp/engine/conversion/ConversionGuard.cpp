//===- ConversionGuard.cpp - Python code in a conversion ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/ConversionGuard.h"

#include "engine/analysis/Changes.h"
#include "engine/support/Text.h"

#include "mlir/IR/Dominance.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;
using llvm::Error;

ConversionGuard::ConversionGuard(ConversionPatternRewriter &rewriter,
                                 Operation *root, HandleListener &handles)
    : GuardedRewriter(rewriter, root, handles), converting(rewriter),
      state(rewriter), conversion(*ConversionDriver::current()), matched(root) {
}

//===----------------------------------------------------------------------===//
// Preconditions
//===----------------------------------------------------------------------===//

Error ConversionGuard::checkUsable(Value value) const {
  // The arguments of an erased block may have been replaced.
  if (isa<BlockArgument>(value) && !value.getParentBlock()->getParent() &&
      !llvm::is_contained(state.getReplacement(value), value))
    return Error::success();
  return GuardedRewriter::checkUsable(value);
}

Error ConversionGuard::checkChangeable(Operation *op) const {
  // Callers pass the parent of a block.
  if (!op)
    return misuse("this block has been erased or replaced");
  if (isErased(op))
    return misuse(describe(op) + " has already been replaced or erased; it "
                                 "only stays until the conversion ends");
  if (conversion.isPendingCast(op))
    return misuse("this cast is the driver's own, and it will remove or "
                  "materialize it at the end");
  return GuardedRewriter::checkChangeable(op);
}

Error ConversionGuard::checkRemovable(Operation *op) const {
  if (Error error = GuardedRewriter::checkRemovable(op))
    return error;
  if (Error error = checkChangeable(op))
    return error;
  if (state.isIgnored(op))
    return misuse(describe(op) + " is inside a recursively legal op");
  return Error::success();
}

Error ConversionGuard::checkArgumentChange(bool adding) {
  if (!adding)
    return misuse("a conversion cannot erase a block argument in place; use "
                  "rewriter.apply_signature_conversion");
  conversion.noteIrreversible();
  return Error::success();
}

Error ConversionGuard::checkStandIns(Value from, ValueRange to) const {
  Values work(to);
  llvm::SmallPtrSet<Value, 4> seen;
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (value == from)
      return misuse("cannot replace a value with one that stands for it");
    if (!seen.insert(value).second)
      continue;
    llvm::append_range(work, state.getReplacement(value));
    if (Operation *op = value.getDefiningOp();
        op && conversion.isPendingCast(op))
      llvm::append_range(work, op->getOperands());
  }

  // The driver may have to put a cast after all of them.
  DominanceInfo dominance;
  auto precedes = [&](Value a, Value b) {
    if (a.getParentBlock() == b.getParentBlock())
      return true;
    Operation *producer = b.getDefiningOp();
    return producer
               ? dominance.properlyDominates(a, producer)
               : dominance.dominates(a.getParentBlock(), b.getParentBlock());
  };
  for (auto [index, a] : llvm::enumerate(to))
    for (Value b : to.take_front(index))
      if (a.getParentRegion() && b.getParentRegion() && !precedes(a, b) &&
          !precedes(b, a))
        return misuse("the values that replace one result are nowhere all "
                      "visible at once");
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Replacing
//===----------------------------------------------------------------------===//

Error ConversionGuard::replaceOpWithMultiple(Operation *op,
                                             SmallVector<Values> values) {
  Values all;
  for (const Values &group : values)
    all.append(group);
  if (Error error = checkReplaceable(op, values.size(), all))
    return error;
  for (Value result : op->getResults()) {
    if (!llvm::is_contained(state.getReplacement(result), result))
      return misuse("a result of " + describe(op) + " was already replaced");
    if (Error error = checkStandIns(
            result, values[cast<OpResult>(result).getResultNumber()]))
      return error;
  }
  willErase(op);
  conversion.noteReplaced(op, all);
  converting.replaceOpWithMultiple(op, std::move(values));
  return Error::success();
}

Error ConversionGuard::replaceOp(Operation *op, ValueRange values) {
  return replaceOpWithMultiple(
      op, llvm::map_to_vector<1>(values, [](Value v) { return Values{v}; }));
}

Error ConversionGuard::eraseOp(Operation *op) {
  SmallVector<Values> values(op->getNumResults());
  for (const Rewiring &rewiring : rewirings)
    if (rewiring.from.getDefiningOp() == op)
      values[cast<OpResult>(rewiring.from).getResultNumber()] = {rewiring.to};
  bool abandonsUses = llvm::any_of(op->getResults(), [&](OpResult result) {
    return !result.use_empty() && values[result.getResultNumber()].empty();
  });
  if (Error error = replaceOpWithMultiple(op, std::move(values)))
    return error;
  if (abandonsUses)
    conversion.noteErasedWithUses(op);
  return Error::success();
}

Error ConversionGuard::replaceUses(Value from, Value to,
                                   std::optional<ArrayRef<OpOperand *>> uses) {
  for (Value value : {from, to})
    if (Error error = checkUsable(value))
      return error;
  if (from == to)
    return Error::success();
  if (Error error = checkStandIns(from, to))
    return error;
  Rewiring rewiring{from, to, {}};
  for (OpOperand &use : from.getUses()) {
    Operation *user = use.getOwner();
    if (isErased(user) || (uses && !llvm::is_contained(*uses, &use)))
      continue;
    if (Error error = GuardedRewriter::checkChangeable(user))
      return error;
    rewiring.uses.push_back(&use);
  }
  for (OpOperand *use : rewiring.uses) {
    noteChange(use->getOwner());
    if (uses)
      update(use->getOwner(), [&] { use->set(to); });
  }
  if (!uses)
    rewirings.push_back(std::move(rewiring));
  return Error::success();
}

llvm::Expected<ConversionGuard::Values> ConversionGuard::remap(Value value) {
  if (Error error = checkUsable(value))
    return error;
  std::optional<ConversionState::Values> remapped = state.remap(value);
  if (!remapped)
    return misuse(llvm::formatv("the type converter has no conversion for {0}",
                                value.getType()));
  return Values(ArrayRef(*remapped));
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

Error ConversionGuard::inlineBlock(Block *source, Block *block,
                                   Operation *before, ValueRange arguments) {
  for (Operation *user : source->getUsers())
    if (!isErased(user))
      return misuse("cannot inline a block that " + describe(user) +
                    " still branches to");
  for (Value argument : source->getArguments())
    for (Value value : arguments)
      if (Error error = checkStandIns(argument, value))
        return error;
  return GuardedRewriter::inlineBlock(source, block, before, arguments);
}

llvm::Expected<Block *>
ConversionGuard::convertSignature(Block *block, Signature &signature,
                                  const TypeConverter *converter) {
  if (Error error = checkRemovable(block))
    return error;
  if (llvm::equal(block->getArgumentTypes(), signature.getConvertedTypes()))
    return block;
  noteChange(block->getParentOp());
  // MLIR lets a new signature count as the update of the op around it.
  if (block->getParentOp() == matched)
    update(matched, [] {});
  handles.suspend(block);
  return converting.applySignatureConversion(block, signature, converter);
}

//===----------------------------------------------------------------------===//
// Changing in place, and ending
//===----------------------------------------------------------------------===//

void ConversionGuard::update(Operation *op, function_ref<void()> change) {
  noteChange(op);
  updatedRoot |= op == matched;
  if (isBeingModified(op))
    change();
  else
    rewriter.modifyOpInPlace(op, change);
  changeListener().notifyOperationModified(op);
}

Error ConversionGuard::startModification(Operation *op) {
  if (isBeingModified(op))
    return misuse(describe(op) + " is inside modify_in_place already");
  if (Error error = GuardedRewriter::startModification(op))
    return error;
  updatedRoot |= op == matched;
  return Error::success();
}

void ConversionGuard::changeUnannounced(Operation *op,
                                        function_ref<void()> change) {
  // It has to be announced, or it would outlive a rollback.
  update(op, change);
  if (run->getChecks() == Checks::Full)
    run->notifyUnreported(op);
}

Error ConversionGuard::finish() {
  for (auto &[from, to, uses] : std::exchange(rewirings, {})) {
    if (isErased(from.getDefiningOp()) &&
        !llvm::is_contained(state.getReplacement(from), from))
      continue;
    for (OpOperand *use : uses)
      if (use->get() == from && !isErased(use->getOwner()) &&
          use->getOwner() != to.getDefiningOp())
        update(use->getOwner(), [&, to = to] { use->set(to); });
  }
  if (Error error = GuardedRewriter::finish())
    return error;
  // The driver would take the pattern's word that the root is dealt with.
  if (hasChanged() && !updatedRoot && !isErased(matched))
    conversion.noteLeftRoot();
  return Error::success();
}

MaterializationGuard::MaterializationGuard(OpBuilder &builder,
                                           Operation *before,
                                           HandleListener &handles)
    : MaterializationGuard(std::make_unique<IRRewriter>(builder), before,
                           handles) {}

MaterializationGuard::~MaterializationGuard() = default;

Error MaterializationGuard::refuse() {
  return misuse("it may only build new ops, and not change others");
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

namespace {
struct Calling final : ConversionPattern {
  using ConversionPattern::MatchAnyOpTypeTag;

  template <typename Root>
  Calling(Root root, UserConversionPattern given, MLIRContext *context)
      : ConversionPattern(root, PatternBenefit(given.benefit), context),
        pattern(std::move(given)) {
    typeConverter = pattern.converter;
    // The name outlives the pattern in reports, and the context keeps it.
    setDebugName(StringAttr::get(context, pattern.name));
    setHasBoundedRewriteRecursion(pattern.boundedRecursion);
    setSource(*this, pattern.source);
  }

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    return pattern.body(op, operands, rewriter);
  }

  UserConversionPattern pattern;
};
} // namespace

void lathe::addConversionPattern(RewritePatternSet &set,
                                 UserConversionPattern pattern) {
  auto add = [&](auto root) {
    set.add(
        std::make_unique<Calling>(root, std::move(pattern), set.getContext()));
  };
  if (pattern.root)
    add(pattern.root->getStringRef());
  else
    add(Calling::MatchAnyOpTypeTag());
}
