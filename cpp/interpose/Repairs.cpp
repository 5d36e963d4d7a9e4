//===- Repairs.cpp - Where the engine differs from stock MLIR -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "interpose/Interpose.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace lathe;

namespace {
/// The engine's own patterns pack elements that are narrower than a byte, and
/// assert on `i1`. Stock MLIR gives each element an address of its own.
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

template <typename Op>
static void replaceLowering(std::unique_ptr<RewritePattern> &pattern,
                            StringRef name) {
  if (pattern->getDebugName() != name ||
      pattern->getRootKind()->getStringRef() != Op::getOperationName())
    return;
  auto &lowering = static_cast<ConvertToLLVMPattern &>(*pattern);
  pattern = std::make_unique<MemRefAccessLowering<Op>>(
      *lowering.getTypeConverter(), pattern->getBenefit());
  pattern->setDebugName(name);
}

void lathe::repairMemRefLowering(RewritePatternSet &set) {
  for (std::unique_ptr<RewritePattern> &pattern : set.getNativePatterns()) {
    replaceLowering<memref::LoadOp>(pattern, "{anonymous}::LoadOpLowering");
    replaceLowering<memref::StoreOp>(pattern, "{anonymous}::StoreOpLowering");
  }
}

/// The passes fill their sets by calls that no table holds, but all freeze
/// them.
static void freezeRepaired(void *frozen, RewritePatternSet &&set,
                           ArrayRef<std::string> disabled,
                           ArrayRef<std::string> enabled) {
  repairMemRefLowering(set);
  new (frozen) FrozenRewritePatternSet(std::move(set), disabled, enabled);
}

#ifndef NDEBUG
/// MLIR prints the cases of a `cf.switch` as unsigned, and asserts that those
/// that it reads are signed. This takes both.
static ParseResult parseSwitch(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand flagName;
  IntegerType type;
  SmallVector<Value, 1> flag;
  SmallVector<APInt> cases;
  // The default comes first.
  SmallVector<Block *> blocks;
  SmallVector<SmallVector<Value>> arguments;

  auto parseCase = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    APInt value;
    if (parser.parseInteger(value))
      return failure();
    // It prints this one number for all that need more than 64 bits.
    if (type.getWidth() > 64 && value == UINT64_MAX && !value.isNegative())
      return parser.emitError(loc, "integer value too large");
    cases.push_back(value.sextOrTrunc(type.getWidth()));
    return success();
  };
  auto parseEntry = [&] {
    return failure(
        (blocks.empty() ? parser.parseKeyword("default") : parseCase()) ||
        parser.parseColon() ||
        parser.parseSuccessorAndUseList(blocks.emplace_back(),
                                        arguments.emplace_back()));
  };
  if (parser.parseOperand(flagName) || parser.parseColonType(type) ||
      parser.resolveOperand(flagName, type, flag) || parser.parseComma() ||
      parser.parseLSquare() || parser.parseCommaSeparatedList(parseEntry) ||
      parser.parseRSquare() || parser.parseOptionalAttrDict(state.attributes))
    return failure();
  OpBuilder builder(parser.getContext());
  cf::SwitchOp::build(
      builder, state, flag.front(), blocks.front(), arguments.front(), cases,
      ArrayRef(blocks).drop_front(),
      llvm::to_vector_of<ValueRange>(llvm::drop_begin(arguments)));
  return success();
}
#endif

void lathe::installRepairs() {
  redirect(Importer::Engine,
           "_ZN4mlir23FrozenRewritePatternSetC1EONS_17RewritePatternSetEN4llvm8"
           "ArrayRefINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEESB_",
           freezeRepaired);
#ifndef NDEBUG
  redirect(Importer::Engine,
           "_ZN4mlir2cf8SwitchOp5parseERNS_11OpAsmParserERNS_14OperationStateE",
           parseSwitch);
#endif
}
