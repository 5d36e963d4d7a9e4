//===- PrivateState.cpp - What MLIR keeps to itself -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "interpose/Interpose.h"

#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace lathe;

MLIRContext::HandlerTy lathe::getActionHandler(MLIRContext *context) {
  /// How `MLIRContextImpl` begins.
  struct Start {
    void *remarkEngine;
    MLIRContext::HandlerTy actionHandler;
  };
  return reinterpret_cast<Start &>(context->getImpl()).actionHandler;
}

/// The engine exports this class but has no header for it.
struct mlir::detail::ConversionPatternRewriterImpl {
  using ValueVector = SmallVector<Value, 1>;

  bool wasOpReplaced(Operation *op) const;
  bool isOpIgnored(Operation *op) const;
  ValueVector lookupOrDefault(Value from, TypeRange desiredTypes,
                              bool skipPureTypeConversions) const;
  LogicalResult remapValues(StringRef noun, std::optional<Location> loc,
                            ValueRange values,
                            SmallVector<ValueVector> &remapped);
};

bool ConversionState::isReplaced(Operation *op) const {
  return rewriter.getImpl().wasOpReplaced(op);
}

bool ConversionState::isIgnored(Operation *op) const {
  return rewriter.getImpl().isOpIgnored(op);
}

ConversionState::Values ConversionState::getReplacement(Value value) const {
  return rewriter.getImpl().lookupOrDefault(value, {}, true);
}

std::optional<ConversionState::Values>
ConversionState::remap(Value value) const {
  SmallVector<Values> remapped;
  if (failed(rewriter.getImpl().remapValues("value", std::nullopt, value,
                                            remapped)))
    return std::nullopt;
  return std::move(remapped.front());
}

std::unique_ptr<OperationName::Impl>
lathe::keepFormerModel(OperationName op, function_ref<void()> registration) {
  using Model = OperationName::UnregisteredOpModel;
  struct KeepsStorage : Model {
    using Model::Model;
    static void operator delete(void *) {}
  };
  OperationName::Impl *storage = op.getImpl();
  StringAttr name = storage->getName();
  Dialect *dialect = name.getReferencedDialect();
  storage->~Impl();
  ::new (storage) KeepsStorage(name, dialect, TypeID::get<void>(), {});
  registration();
  return std::unique_ptr<OperationName::Impl>(
      ::new (storage) Model(name, dialect, TypeID::get<void>(), {}));
}
