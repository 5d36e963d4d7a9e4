//===- RewriteSets.cpp - MLIR's rewrite patterns by name ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/library/Library.h"

#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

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

std::map<std::string, std::vector<std::string>>
lathe::getPatternDescriptors(MLIRContext *context) {
  context->getOrLoadDialect("transform");
  std::map<std::string, std::vector<std::string>> options;
  for (RegisteredOperationName op : context->getRegisteredOperations())
    if (op.hasInterface<transform::PatternDescriptorOpInterface>())
      llvm::transform(op.getAttributeNames(),
                      std::back_inserter(options[op.getStringRef().str()]),
                      std::mem_fn(&StringAttr::str));
  return options;
}

namespace {
/// MLIR's pattern takes its data layout from the payload of an interpreter.
struct AllocToAlloca final : OpRewritePattern<memref::AllocOp> {
  AllocToAlloca(MLIRContext *context, uint64_t limit)
      : OpRewritePattern(context), limit(limit) {
    setDebugName("AllocToAllocaPattern");
  }

  LogicalResult matchAndRewrite(memref::AllocOp op,
                                PatternRewriter &rewriter) const override {
    MemRefType type = op.getType();
    return success(memref::allocToAlloca(rewriter, op, [&](auto, auto) {
      return type.hasStaticShape() &&
             (!limit ||
              type.getNumElements() * DataLayout::closest(op)
                                          .getTypeSize(type.getElementType())
                                          .getFixedValue() <
                  limit);
    }));
  }

  uint64_t limit;
};
} // namespace

llvm::Error lathe::populateFromDescriptor(RewritePatternSet &set,
                                          Operation *descriptor) {
  if (descriptor->getName().getStringRef().ends_with(
          "memref.alloc_to_alloca")) {
    auto limit = descriptor->getAttrOfType<IntegerAttr>("size_limit");
    set.add<AllocToAlloca>(set.getContext(), limit ? limit.getInt() : 0);
    return llvm::Error::success();
  }
  // Only an interpreter has a state otherwise.
  transform::TransformState state =
      transform::detail::makeTransformStateForTesting(nullptr, descriptor);
  const char *assertion = trapAssertions([&] {
    cast<transform::PatternDescriptorOpInterface>(descriptor)
        .populatePatternsWithState(set, state);
  });
  if (assertion)
    return misuse("MLIR refuses these options: `" + Twine(assertion) + "`");
  return llvm::Error::success();
}

void lathe::populateExtraSet(RewritePatternSet &set, StringRef name,
                             const FusionControl &control) {
  if (name == "linalg.elementwise_fusion")
    linalg::populateElementwiseOpsFusionPatterns(set, control);
  else if (name == "linalg.fold_reshape_by_collapsing")
    linalg::populateFoldReshapeOpsByCollapsingPatterns(set, control);
  else if (name == "linalg.fold_reshape_by_expansion")
    linalg::populateFoldReshapeOpsByExpansionPatterns(set, control);
  else if (name == "linalg.generalize_named_ops")
    linalg::populateLinalgNamedOpsGeneralizationPatterns(set);
  else if (name == "math.algebraic_simplification")
    populateMathAlgebraicSimplificationPatterns(set);
  else if (name == "math.expand_ops")
    math::populateExpansionPatterns(set);
  else if (name == "math.polynomial_approximation")
    populateMathPolynomialApproximationPatterns(set);
  else if (name == "math.uplift_to_fma")
    populateUpliftToFMAPatterns(set);
}

static StringRef rootOf(const std::unique_ptr<RewritePattern> &pattern) {
  std::optional<OperationName> root = pattern->getRootKind();
  return root ? root->getStringRef() : "any op";
}

namespace {
/// A pattern for one of the ops that `general` is for.
class NarrowedPattern final : public RewritePattern {
public:
  NarrowedPattern(StringRef root, std::shared_ptr<RewritePattern> general)
      : RewritePattern(root, general->getBenefit(), general->getContext()),
        general(general) {
    setDebugName(general->getDebugName());
  }

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    return general->matchAndRewrite(op, rewriter);
  }

private:
  std::shared_ptr<RewritePattern> general;
};
} // namespace

static bool isPatternFor(const RewritePattern &pattern, OperationName op) {
  std::optional<TypeID> interface = pattern.getRootInterfaceID();
  return interface ? op.hasInterface(*interface) : pattern.getRootKind() == op;
}

llvm::Error lathe::keepPatternsFor(RewritePatternSet &set,
                                   ArrayRef<std::string> roots) {
  std::vector<std::shared_ptr<RewritePattern>> all;
  for (auto &pattern : std::exchange(set.getNativePatterns(), {}))
    all.push_back(std::move(pattern));
  for (StringRef root : roots) {
    llvm::Expected<OperationName> op = lookupOpName(root, set.getContext());
    if (!op)
      return op.takeError();
    auto kept = llvm::filter_to_vector(
        all, [&](auto &pattern) { return isPatternFor(*pattern, *op); });
    if (kept.empty())
      return misuse("it has no pattern for '" + root + "'");
    for (std::shared_ptr<RewritePattern> &pattern : kept)
      set.add(std::make_unique<NarrowedPattern>(root, pattern));
  }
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
