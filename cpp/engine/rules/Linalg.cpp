//===- Linalg.cpp - The implicit bodies of named linalg ops ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/KnownOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

bool lathe::hasImplicitBody(OperationName name) {
  auto *model = name.getInterface<linalg::LinalgOp>();
  return model && model->getRegionBuilder();
}

static bool canSelect(TypeRange elements) {
  return elements.size() == 4 && elements.front().isInteger(1) &&
         llvm::all_equal(elements.drop_front()) &&
         elements.back().isIntOrFloat();
}

static bool canCompute(linalg::ElementwiseKind kind, TypeRange elements) {
  using Kind = linalg::ElementwiseKind;
  if (kind == Kind::select)
    return canSelect(elements);
  bool isUnary = kind < Kind::add;
  if (elements.size() != (isUnary ? 2 : 3) || !llvm::all_equal(elements))
    return false;
  Type element = elements.front();
  if (isa<FloatType>(element))
    return kind != Kind::div_unsigned && kind != Kind::max_unsigned &&
           kind != Kind::min_unsigned;
  if (isUnary || kind == Kind::powf)
    return false;
  if (isa<ComplexType>(element))
    return kind <= Kind::div;
  return element.isInteger(1) ? kind == Kind::add || kind == Kind::mul
                              : element.isInteger();
}

/// Most builders report the types that they cannot take, but some abort.
static bool isSafeToBuild(Operation *op, TypeRange elements) {
  if (auto elementwise = dyn_cast<linalg::ElementwiseOp>(op))
    return elementwise.getKindAttr() &&
           canCompute(elementwise.getKind(), elements);
  if (elements.empty() || (llvm::any_of(elements, llvm::IsaPred<ComplexType>) &&
                           !op->getContext()->getLoadedDialect("complex")))
    return false;
  if (isa<linalg::BatchMatmulOp, linalg::BatchReduceMatmulOp>(op))
    return llvm::all_of(elements,
                        [](Type type) { return type.isIntOrFloat(); }) ||
           (isa<ComplexType>(elements.front()) && llvm::all_equal(elements));
  return !isa<linalg::SelectOp>(op) || canSelect(elements);
}

LogicalResult lathe::buildImplicitBody(Operation *op) {
  Block &body = op->getRegion(0).emplaceBlock();
  for (Type type : op->getOperandTypes())
    body.addArgument(isa<MemRefType, RankedTensorType>(type)
                         ? getElementTypeOrSelf(type)
                         : type,
                     op->getLoc());
  if (!isSafeToBuild(op, body.getArgumentTypes()))
    return op->emitOpError("has no body for these operands");

  auto builder = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), &body);
  bool reported = false;
  cast<linalg::LinalgOp>(op).getRegionBuilder()(
      builder, body, op->getAttrDictionary().getValue(), [&] {
        reported = true;
        return emitError(op->getLoc()) << "'" << op->getName() << "' op ";
      });
  return failure(reported);
}
