//===- Patterns.cpp - The rewrites of the benchmarks, in C++ --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace {
struct Square : OpRewritePattern<arith::AddIOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::AddIOp op,
                                PatternRewriter &rewriter) const override {
    if (op.getLhs() != op.getRhs())
      return failure();
    rewriter.replaceOpWithNewOp<arith::MulIOp>(op, op.getLhs(), op.getLhs());
    return success();
  }
};

struct Fuse : OpRewritePattern<arith::AddFOp> {
  using Base::Base;
  LogicalResult matchAndRewrite(arith::AddFOp op,
                                PatternRewriter &rewriter) const override {
    auto product = op.getLhs().getDefiningOp<arith::MulFOp>();
    if (!product)
      return failure();
    rewriter.replaceOpWithNewOp<math::FmaOp>(op, product.getLhs(),
                                             product.getRhs(), op.getRhs());
    return success();
  }
};

template <typename Root>
struct WithConstant : OpRewritePattern<Root> {
  WithConstant(MLIRContext *context, int64_t wanted)
      : OpRewritePattern<Root>(context), wanted(wanted) {}
  LogicalResult matchAndRewrite(Root op,
                                PatternRewriter &rewriter) const override {
    APInt value;
    if (!matchPattern(op.getRhs(), m_ConstantInt(&value)) || value != wanted)
      return failure();
    rewriter.replaceOpWithNewOp<arith::RemUIOp>(op, op.getLhs(), op.getRhs());
    return success();
  }
  int64_t wanted;
};
} // namespace

FrozenRewritePatternSet peer::patterns(StringRef name, MLIRContext *context) {
  RewritePatternSet set(context);
  if (name == "square")
    set.add<Square>(context);
  if (name == "fuse")
    set.add<Fuse>(context);
  for (int64_t value = 2; name == "many" && value < 52; ++value)
    set.add<WithConstant<arith::AddIOp>, WithConstant<arith::MulIOp>,
            WithConstant<arith::OrIOp>, WithConstant<arith::XOrIOp>>(context,
                                                                     value);
  return std::move(set);
}
