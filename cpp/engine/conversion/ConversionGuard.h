//===- ConversionGuard.h - Python code in a conversion --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSIONGUARD_H
#define LATHE_ENGINE_CONVERSION_CONVERSIONGUARD_H

#include "engine/conversion/ConversionDriver.h"
#include "engine/rewrite/GuardedRewriter.h"

namespace lathe {

/// What one call of a Python pattern may do in the current conversion. There,
/// erased ops stay in place, and each change must be one that can be undone.
class ConversionGuard final : public GuardedRewriter {
public:
  using Values = llvm::SmallVector<mlir::Value>;
  using Signature = mlir::TypeConverter::SignatureConversion;

  ConversionGuard(mlir::ConversionPatternRewriter &rewriter,
                  mlir::Operation *root, HandleListener &handles);

  /// A result with no values has no replacement.
  Error replaceOpWithMultiple(mlir::Operation *op,
                              llvm::SmallVector<Values> values);
  /// Returns the block that takes the place of `block`.
  llvm::Expected<mlir::Block *>
  convertSignature(mlir::Block *block, Signature &signature,
                   const mlir::TypeConverter *converter);
  /// Returns what an adaptor would have for `value`.
  llvm::Expected<Values> remap(mlir::Value value);

  Error replaceOp(mlir::Operation *op, mlir::ValueRange values) override;
  Error eraseOp(mlir::Operation *op) override;
  Error
  replaceUses(mlir::Value from, mlir::Value to,
              std::optional<llvm::ArrayRef<mlir::OpOperand *>> uses) override;
  Error inlineBlock(mlir::Block *source, mlir::Block *block,
                    mlir::Operation *before,
                    mlir::ValueRange arguments) override;
  Error startModification(mlir::Operation *op) override;
  void noteRetyped(mlir::Value) override { conversion.noteIrreversible(); }
  Error checkArgumentChange(bool adding) override;
  Error checkUsable(mlir::Value value) const override;
  Error finish() override;
  bool erasesLazily() const override { return true; }

private:
  bool isErased(mlir::Operation *op) const override {
    return state.isReplaced(op);
  }
  Error checkChangeable(mlir::Operation *op) const override;
  Error checkRemovable(mlir::Operation *op) const override;
  using GuardedRewriter::checkRemovable;
  void changeUnannounced(mlir::Operation *op,
                         llvm::function_ref<void()> change) override;

  /// Checks that the driver can map `from` to `to`.
  Error checkStandIns(mlir::Value from, mlir::ValueRange to) const;
  void update(mlir::Operation *op, llvm::function_ref<void()> change);

  /// The driver allows a value to be replaced only once, and counts erasing its
  /// op. So uses are rewired at the end, unless the op has gone by then.
  struct Rewiring {
    mlir::Value from, to;
    llvm::SmallVector<mlir::OpOperand *> uses;
  };

  mlir::ConversionPatternRewriter &converting;
  const ConversionState state;
  ConversionDriver &conversion;
  mlir::Operation *const matched;
  bool updatedRoot = false;
  llvm::SmallVector<Rewiring, 0> rewirings;
};

/// What a materialization may do: build ops, and nothing else.
class MaterializationGuard final : public GuardedRewriter {
public:
  /// New ops go before `before`, and `builder`'s listener hears of them.
  MaterializationGuard(mlir::OpBuilder &builder, mlir::Operation *before,
                       HandleListener &handles);
  ~MaterializationGuard() override;

  Error replaceUses(mlir::Value, mlir::Value,
                    std::optional<llvm::ArrayRef<mlir::OpOperand *>>) override {
    return refuse();
  }
  Error changeDirectly(mlir::Operation *op,
                       llvm::function_ref<void()> change) override {
    return isNew(op) ? GuardedRewriter::changeDirectly(op, change) : refuse();
  }

private:
  MaterializationGuard(std::unique_ptr<mlir::IRRewriter> owned,
                       mlir::Operation *before, HandleListener &handles)
      : GuardedRewriter(*owned, before, handles), owned(std::move(owned)) {}
  Error checkRemovable(mlir::Operation *) const override { return refuse(); }
  Error checkRemovable(mlir::Block *) const override { return refuse(); }
  static Error refuse();

  std::unique_ptr<mlir::IRRewriter> owned;
};

struct UserConversionPattern : PatternIdentity {
  bool boundedRecursion = false;
  const mlir::TypeConverter *converter = nullptr;
  /// Gets the root and, for each of its operands, the converted values.
  std::function<mlir::LogicalResult(mlir::Operation *,
                                    llvm::ArrayRef<mlir::ValueRange>,
                                    mlir::ConversionPatternRewriter &)>
      body = {};
};

void addConversionPattern(mlir::RewritePatternSet &set,
                          UserConversionPattern pattern);

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CONVERSIONGUARD_H
