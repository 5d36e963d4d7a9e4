//===- BranchTypes.cpp - Converting the types on a branch -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// MLIR's pattern for any branch is 1:1 only, and leaves the blocks alone.

#include "engine/conversion/PatternSets.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace {
struct BranchTypeConversion final
    : OpInterfaceConversionPattern<BranchOpInterface> {
  using Base::Base;

  LogicalResult
  matchAndRewrite(BranchOpInterface op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    SmallVector<SmallVector<Value>> forwarded(op->getNumSuccessors());
    llvm::BitVector isForwarded(operands.size());
    for (auto [index, values] : llvm::enumerate(forwarded)) {
      for (OpOperand &operand :
           op.getSuccessorOperands(index).getMutableForwardedOperands()) {
        isForwarded.set(operand.getOperandNumber());
        llvm::append_range(values, operands[operand.getOperandNumber()]);
      }
    }
    for (auto [index, values] : llvm::enumerate(operands))
      if (!isForwarded[index] && values.size() != 1)
        return rewriter.notifyMatchFailure(
            op, "only the operands that it forwards can be converted 1:N");

    for (auto [index, values] : llvm::enumerate(forwarded)) {
      // Another branch may have converted the block already.
      Block *block = op->getSuccessor(index);
      unsigned produced =
          op.getSuccessorOperands(index).getProducedOperandCount();
      if (TypeRange(block->getArguments().drop_front(produced)) ==
          TypeRange(ValueRange(values)))
        continue;
      auto signature = typeConverter->convertBlockSignature(block);
      if (!signature)
        return rewriter.notifyMatchFailure(
            op, "the arguments of a successor cannot be converted");
      rewriter.applySignatureConversion(block, *signature, typeConverter);
    }
    rewriter.modifyOpInPlace(op, [&] {
      for (auto [index, values] : llvm::enumerate(operands))
        if (!isForwarded[index])
          op->setOperand(index, values.front());
      for (auto [index, values] : llvm::enumerate(forwarded))
        op.getSuccessorOperands(index).getMutableForwardedOperands().assign(
            values);
    });
    return success();
  }
};
} // namespace

void lathe::populateBranchTypes(RewritePatternSet &set,
                                const TypeConverter &converter) {
  set.add<BranchTypeConversion>(converter, set.getContext());
}
