//===- UserConversionPattern.cpp - A pattern with an adaptor --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/UserConversionPattern.h"

#include "engine/rewrite/PatternLibrary.h"

using namespace mlir;
using namespace lathe;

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
