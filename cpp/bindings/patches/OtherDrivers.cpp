//===- OtherDrivers.cpp - Upstream's ways to rewrite IR -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// These change IR and tell no listener of ours.

#include "bindings/patches/Checked.h"
#include "bindings/patches/Frame.h"
#include "bindings/patches/Patches.h"
#include "engine/actions/ActionScope.h"
#include "engine/analysis/Changes.h"

#include "mlir-c/Dialect/Transform/Interpreter.h"
#include "mlir-c/Pass.h"
#include "mlir-c/Rewrite.h"

using namespace mlir;
using namespace lathe;

namespace {
/// Calls `Function` unless a callback is working on its argument `Index`.
template <auto Function, unsigned Index>
struct Fenced;
template <typename Result, typename... Arguments,
          Result (*Function)(Arguments...), unsigned Index>
struct Fenced<Function, Index> {
  static inline const char *what;

  static Result call(Arguments... arguments) {
    Frame::checkNoneAround(unwrap(std::get<Index>(std::tie(arguments...))),
                           what);
    UnheardChanges unheard(/*possible=*/true);
    return Function(arguments...);
  }
};
} // namespace

/// MLIR takes the module over, and so would free it under its `ir.Module`.
static MlirPDLPatternModule takeCopyOfModule(MlirModule module) {
  return mlirPDLPatternModuleFromModule(wrap(unwrap(module).clone()));
}

void patches::fenceOtherDrivers() {
#define FENCE(FUNCTION, INDEX, WHAT)                                           \
  Fenced<FUNCTION, INDEX>::what = WHAT;                                        \
  hook<Fenced<FUNCTION, INDEX>::call>(#FUNCTION)
  FENCE(mlirApplyPatternsAndFoldGreedily, 0, "a driver");
  FENCE(mlirApplyPatternsAndFoldGreedilyWithOp, 0, "a driver");
  FENCE(mlirWalkAndApplyPatterns, 0, "a driver");
  FENCE(mlirPassManagerRunOnOp, 1, "a pass manager");
  FENCE(mlirTransformApplyNamedSequence, 0, "the transform interpreter");
  FENCE(mlirMergeSymbolsIntoFromClone, 0, "copy_symbols_and_merge_into");
  FENCE(mlirRewriterBaseEraseOp, 1, "upstream's rewriter");
  FENCE(mlirRewriterBaseReplaceOpWithOperation, 1, "upstream's rewriter");
  FENCE(mlirRewriterBaseReplaceOpWithValues, 1, "upstream's rewriter");
#undef FENCE
  hook<takeCopyOfModule>("mlirPDLPatternModuleFromModule");
}
