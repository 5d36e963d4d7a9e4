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

void BuiltInSet::addTo(RewritePatternSet &set,
                       const TypeConverter *converter) const {
  for (StringRef dialect : llvm::split(dialects, ' '))
    set.getContext()->getOrLoadDialect(dialect);
  populate(set, converter);
}

#define PLAIN(NAME, DIALECTS, ...)                                             \
  {NAME, BuiltInSet::Needs::Nothing, DIALECTS,                                 \
   [](RewritePatternSet &set, const TypeConverter *) { __VA_ARGS__; }}
#define CONVERTING(NAME, NEEDS, CLASS, DIALECTS, ...)                          \
  {NAME, BuiltInSet::Needs::NEEDS, DIALECTS,                                   \
   [](RewritePatternSet &set, const TypeConverter *given) {                    \
     const auto &converter = *static_cast<const CLASS *>(given);               \
     __VA_ARGS__;                                                              \
   }}
#define TO_LLVM(DIALECT, ...)                                                  \
  CONVERTING(DIALECT "-to-llvm", LLVMConverter, LLVMTypeConverter,             \
             DIALECT " arith llvm", __VA_ARGS__)
#define TYPES(NAME, DIALECTS, ...)                                             \
  CONVERTING(NAME "-types", Converter, TypeConverter, DIALECTS, __VA_ARGS__)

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
      TYPES("branch", "cf", populateBranchTypes(set, converter)),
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
