//===- RewriteSets.cpp - MLIR's rewrite patterns by name ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/library/RewriteSets.h"

#include "engine/support/Assertions.h"
#include "engine/support/Names.h"
#include "engine/support/Text.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

// From Linalg/Transforms/Transforms.h, which takes longer to compile than any
// file of ours. If a signature changes, the extension fails to load.
namespace mlir::linalg {
void populateElementwiseOpsFusionPatterns(RewritePatternSet &,
                                          const FusionControl &);
void populateFoldReshapeOpsByCollapsingPatterns(RewritePatternSet &,
                                                const FusionControl &);
void populateFoldReshapeOpsByExpansionPatterns(RewritePatternSet &,
                                               const FusionControl &);
void populateLinalgNamedOpsGeneralizationPatterns(RewritePatternSet &);
} // namespace mlir::linalg

SmallVector<RegisteredOperationName>
lathe::getPatternDescriptors(MLIRContext *context) {
  context->getOrLoadDialect("transform");
  return llvm::filter_to_vector(
      context->getRegisteredOperations(), [](RegisteredOperationName op) {
        return op.hasInterface<transform::PatternDescriptorOpInterface>();
      });
}

llvm::Error lathe::populateFromDescriptor(RewritePatternSet &set,
                                          Operation *descriptor) {
  // Only an interpreter has a state otherwise. A set looks in it for the data
  // layout of the payload, and finds the default one.
  transform::TransformState state =
      transform::detail::makeTransformStateForTesting(nullptr, descriptor);
  std::optional<std::string> assertion = trapAssertions([&] {
    cast<transform::PatternDescriptorOpInterface>(descriptor)
        .populatePatternsWithState(set, state);
  });
  if (assertion)
    return misuse("MLIR refuses these options: `" + *assertion + "`");
  return llvm::Error::success();
}

ArrayRef<ExtraSet> lathe::getExtraSets() {
  using Set = RewritePatternSet &;
  using Control = const FusionControl &;
  static const ExtraSet sets[] = {
      {"linalg.elementwise_fusion", "control",
       linalg::populateElementwiseOpsFusionPatterns},
      {"linalg.fold_reshape_by_collapsing", "control",
       linalg::populateFoldReshapeOpsByCollapsingPatterns},
      {"linalg.fold_reshape_by_expansion", "control",
       linalg::populateFoldReshapeOpsByExpansionPatterns},
      {"linalg.generalize_named_ops", "",
       [](Set set, Control) {
         linalg::populateLinalgNamedOpsGeneralizationPatterns(set);
       }},
      {"math.algebraic_simplification", "ops",
       [](Set set, Control) {
         populateMathAlgebraicSimplificationPatterns(set);
       }},
      {"math.expand_ops", "ops",
       [](Set set, Control) { math::populateExpansionPatterns(set); }},
      {"math.polynomial_approximation", "ops",
       [](Set set, Control) {
         populateMathPolynomialApproximationPatterns(set);
       }},
      {"math.uplift_to_fma", "",
       [](Set set, Control) { populateUpliftToFMAPatterns(set); }},
  };
  return sets;
}

bool lathe::hasSingleUseProducer(OpOperand *operand) {
  Operation *producer = operand->get().getDefiningOp();
  return producer && producer->hasOneUse();
}

static StringRef rootOf(const std::unique_ptr<RewritePattern> &pattern) {
  std::optional<OperationName> root = pattern->getRootKind();
  return root ? root->getStringRef() : "any op";
}

llvm::Error lathe::keepPatternsFor(RewritePatternSet &set,
                                   ArrayRef<std::string> roots) {
  auto known = llvm::map_to_vector(set.getNativePatterns(), rootOf);
  llvm::sort(known);
  known.erase(llvm::unique(known), known.end());
  for (StringRef root : roots) {
    if (llvm::is_contained(known, root))
      continue;
    std::string advice = suggest(root, known);
    return misuse(
        "it has no pattern for '" + root + "'" +
        (advice.empty() ? ", only for " + llvm::join(known, ", ") : advice));
  }
  llvm::erase_if(set.getNativePatterns(), [&](auto &pattern) {
    return !llvm::is_contained(roots, rootOf(pattern));
  });
  return llvm::Error::success();
}

void lathe::nameAnonymousPatterns(RewritePatternSet &set, StringRef setName) {
  for (std::unique_ptr<RewritePattern> &pattern : set.getNativePatterns()) {
    StringRef name = pattern->getDebugName();
    // A pattern does not own its name, but the context does.
    if (name.empty() || name.contains("FnPattern"))
      pattern->setDebugName(StringAttr::get(
          set.getContext(), setName + "(" + rootOf(pattern) + ")"));
  }
}
