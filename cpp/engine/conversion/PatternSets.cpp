//===- PatternSets.cpp - MLIR's conversion patterns by name ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/PatternSets.h"

#include "interpose/Interpose.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"

using namespace mlir;
using namespace lathe;

namespace {
/// MLIR's pattern for any branch is 1:1 only, and leaves the blocks alone.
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

void BuiltInSet::addTo(RewritePatternSet &set,
                       const TypeConverter *converter) const {
  for (StringRef dialect : llvm::split(dialects, ' '))
    set.getContext()->getOrLoadDialect(dialect);
  populate(set, converter);
}

#define PLAIN(NAME, DIALECTS, ...)                                             \
  {NAME, DIALECTS,                                                             \
   [](RewritePatternSet &set, const TypeConverter *) { __VA_ARGS__; }}
#define CONVERTING(NAME, CLASS, DIALECTS, ...)                                 \
  {NAME, DIALECTS, [](RewritePatternSet &set, const TypeConverter *given) {    \
     const auto &converter = *static_cast<const CLASS *>(given);               \
     __VA_ARGS__;                                                              \
   }}
#define TO_LLVM(DIALECT, ...)                                                  \
  CONVERTING(DIALECT "-to-llvm", LLVMTypeConverter, DIALECT " arith llvm",     \
             __VA_ARGS__)
#define TYPES(NAME, DIALECTS, ...)                                             \
  CONVERTING(NAME "-types", TypeConverter, DIALECTS, __VA_ARGS__)

ArrayRef<BuiltInSet> lathe::builtInSets() {
  // Each has what the pass of its name puts in its conversion.
  static const BuiltInSet sets[] = {
      PLAIN("affine-to-standard", "affine arith memref scf vector",
            populateAffineToStdConversionPatterns(set),
            populateAffineToVectorConversionPatterns(set),
            affine::populateAffineExpandIndexOpsPatterns(set)),
      PLAIN("scf-to-cf", "arith cf scf",
            populateSCFToControlFlowConversionPatterns(set)),
      TO_LLVM("arith", arith::populateCeilFloorDivExpandOpsPatterns(set),
              arith::populateArithToLLVMConversionPatterns(converter, set)),
      TO_LLVM("cf",
              cf::populateControlFlowToLLVMConversionPatterns(converter, set),
              cf::populateAssertToLLVMConversionPattern(converter, set)),
      TO_LLVM("complex",
              populateComplexToLLVMConversionPatterns(converter, set)),
      TO_LLVM("func", populateFuncToLLVMConversionPatterns(converter, set)),
      TO_LLVM("index",
              index::populateIndexToLLVMConversionPatterns(converter, set)),
      TO_LLVM("math", populateMathToLLVMConversionPatterns(converter, set)),
      TO_LLVM("memref",
              populateFinalizeMemRefToLLVMConversionPatterns(converter, set),
              repairMemRefLowering(set)),
      TO_LLVM("ub", ub::populateUBToLLVMConversionPatterns(converter, set)),
      TO_LLVM("vector", populateVectorToLLVMConversionPatterns(converter, set)),
      TYPES("branch", "cf",
            set.add<BranchTypeConversion>(converter, set.getContext())),
      TYPES("call", "func",
            populateCallOpTypeConversionPattern(set, converter)),
      TYPES(
          "function", "func",
          populateAnyFunctionOpInterfaceTypeConversionPattern(set, converter)),
      TYPES("return", "func",
            populateReturnOpTypeConversionPattern(set, converter)),
      TYPES("scf", "scf",
            scf::populateSCFStructuralTypeConversions(converter, set)),
  };
  return sets;
}

std::unique_ptr<TypeConverter> lathe::makeConverter() {
  return std::make_unique<TypeConverter>();
}

std::unique_ptr<TypeConverter>
lathe::makeLLVMConverter(MLIRContext *context, unsigned indexBitwidth,
                         bool useBarePtrCallConv) {
  LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(indexBitwidth);
  options.useBarePtrCallConv = useBarePtrCallConv;
  return std::make_unique<LLVMTypeConverter>(context, options);
}
