//===- Computing.cpp - Patterns with conditions and computed constants ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

/// A scalar or a splat.
template <typename Attr, typename Number>
static Value makeConstant(PatternRewriter &rewriter, Operation *root,
                          const Number &number) {
  Type type = root->getResult(0).getType();
  auto shaped = dyn_cast<ShapedType>(type);
  TypedAttr value = shaped ? TypedAttr(DenseElementsAttr::get(shaped, number))
                           : TypedAttr(Attr::get(type, number));
  return arith::ConstantOp::create(rewriter, root->getLoc(), value);
}

namespace {
struct Shift : OpRewritePattern<arith::MulIOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::MulIOp op,
                                PatternRewriter &rewriter) const override {
    APInt factor;
    if (!matchPattern(op.getRhs(), m_ConstantInt(&factor)) ||
        !factor.isPowerOf2())
      return failure();
    APInt amount(factor.getBitWidth(), factor.logBase2());
    rewriter.replaceOpWithNewOp<arith::ShLIOp>(
        op, op.getLhs(), makeConstant<IntegerAttr>(rewriter, op, amount));
    return success();
  }
};

struct Join : OpRewritePattern<arith::ShRUIOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::ShRUIOp op,
                                PatternRewriter &rewriter) const override {
    auto inner = op.getLhs().getDefiningOp<arith::ShRUIOp>();
    APInt first, second;
    if (!inner || !inner->hasOneUse() ||
        !matchPattern(inner.getRhs(), m_ConstantInt(&first)) ||
        !matchPattern(op.getRhs(), m_ConstantInt(&second)))
      return failure();
    bool overflows = false;
    APInt sum = first.uadd_ov(second, overflows);
    if (overflows || sum.uge(sum.getBitWidth()))
      return failure();
    rewriter.replaceOpWithNewOp<arith::ShRUIOp>(
        op, inner.getLhs(), makeConstant<IntegerAttr>(rewriter, op, sum));
    return success();
  }
};

struct Reciprocal : OpRewritePattern<arith::DivFOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::DivFOp op,
                                PatternRewriter &rewriter) const override {
    APFloat divisor(0.0), inverse(0.0);
    if (!matchPattern(op.getRhs(), m_ConstantFloat(&divisor)) ||
        !divisor.getExactInverse(&inverse))
      return failure();
    rewriter.replaceOpWithNewOp<arith::MulFOp>(
        op, op.getLhs(), makeConstant<FloatAttr>(rewriter, op, inverse));
    return success();
  }
};

struct Contract : OpRewritePattern<arith::AddFOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::AddFOp op,
                                PatternRewriter &rewriter) const override {
    constexpr auto contract = arith::FastMathFlags::contract;
    if (!bitEnumContainsAll(op.getFastmath(), contract))
      return failure();
    for (unsigned side : {0, 1}) {
      auto product = op->getOperand(side).getDefiningOp<arith::MulFOp>();
      if (!product || !product->hasOneUse() ||
          !bitEnumContainsAll(product.getFastmath(), contract))
        continue;
      rewriter.replaceOpWithNewOp<math::FmaOp>(
          op, product.getLhs(), product.getRhs(), op->getOperand(1 - side),
          op.getFastmath() & product.getFastmath());
      return success();
    }
    return failure();
  }
};
} // namespace

FrozenRewritePatternSet peer::computingPatterns(MLIRContext *context) {
  RewritePatternSet set(context);
  set.add<Shift, Join, Reciprocal, Contract>(context);
  return std::move(set);
}
