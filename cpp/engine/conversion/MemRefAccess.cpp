//===- MemRefAccess.cpp - Loads and stores, as stock MLIR's ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The engine's own patterns pack elements that are narrower than a byte, and
// assert on `i1`. Stock MLIR gives each element an address of its own.

#include "engine/conversion/PatternSets.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace {
template <typename Op>
struct MemRefAccessLowering final : ConvertOpToLLVMPattern<Op> {
  using ConvertOpToLLVMPattern<Op>::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    MemRefType type = op.getMemRefType();
    // The indices of an access are in bounds, and so not negative.
    Value address = this->getStridedElementPtr(
        rewriter, op.getLoc(), type, adaptor.getMemref(), adaptor.getIndices(),
        LLVM::GEPNoWrapFlags::inbounds | LLVM::GEPNoWrapFlags::nuw);
    unsigned alignment = op.getAlignment().value_or(0);
    if constexpr (std::is_same_v<Op, memref::LoadOp>)
      rewriter.replaceOpWithNewOp<LLVM::LoadOp>(
          op, this->typeConverter->convertType(type.getElementType()), address,
          alignment, /*isVolatile=*/false, op.getNontemporal());
    else
      rewriter.replaceOpWithNewOp<LLVM::StoreOp>(
          op, adaptor.getValue(), address, alignment, /*isVolatile=*/false,
          op.getNontemporal());
    return success();
  }
};
} // namespace

void lathe::populateMemRefToLLVM(RewritePatternSet &set,
                                 const LLVMTypeConverter &converter) {
  populateFinalizeMemRefToLLVMConversionPatterns(converter, set);
  llvm::erase_if(set.getNativePatterns(), [](const auto &pattern) {
    std::optional<OperationName> root = pattern->getRootKind();
    return root && llvm::is_contained({memref::LoadOp::getOperationName(),
                                       memref::StoreOp::getOperationName()},
                                      root->getStringRef());
  });
  set.add<MemRefAccessLowering<memref::LoadOp>,
          MemRefAccessLowering<memref::StoreOp>>(converter);
}
