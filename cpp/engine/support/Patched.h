//===- Patched.h - What the engine needs of the patches -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_PATCHED_H
#define LATHE_ENGINE_SUPPORT_PATCHED_H

// MLIR offers none of this. `bindings/patches` defines it, and lists how.

#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/Value.h"

#include <optional>
#include <string>

namespace mlir {
class ConversionPatternRewriter;
} // namespace mlir

namespace lathe {

/// Some of MLIR's verifiers assert on IR that is malformed enough, such as a
/// loop without its induction variable. This runs `work` and returns the
/// condition of an assertion that fails in it, also in a task that it gives to
/// a thread pool. No destructors run on the way out.
std::optional<std::string> trapAssertions(llvm::function_ref<void()> work);

/// Makes assertions fatal again while it lives, for code that must not be
/// jumped out of.
class FatalAssertions {
public:
  FatalAssertions();
  FatalAssertions(const FatalAssertions &) = delete;
  ~FatalAssertions();

private:
  struct AssertionTrap *outer;
};

/// The action handler of `context`, which is empty if it has none.
mlir::MLIRContext::HandlerTy getActionHandler(mlir::MLIRContext *context);

/// What a conversion has replaced. That stays in the IR until it commits.
class ConversionState {
public:
  using Values = llvm::SmallVector<mlir::Value, 1>;

  explicit ConversionState(mlir::ConversionPatternRewriter &rewriter)
      : rewriter(rewriter) {}

  bool isReplaced(mlir::Operation *op) const;
  /// Replaced, or inside a recursively legal op.
  bool isIgnored(mlir::Operation *op) const;
  /// What has replaced `value`, or else `value`.
  Values getReplacement(mlir::Value value) const;
  /// What an adaptor would have for `value`, if its type converts.
  std::optional<Values> remap(mlir::Value value) const;

private:
  mlir::ConversionPatternRewriter &rewriter;
};

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_PATCHED_H
