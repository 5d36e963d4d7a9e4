//===- Rewriter.h - The rewriter that a pattern is given ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_REWRITE_REWRITER_H
#define LATHE_BINDINGS_REWRITE_REWRITER_H

#include "bindings/patches/Frame.h"
#include "engine/rewrite/GuardedRewriter.h"

namespace lathe {

/// The base of `mlir_lathe.Rewriter`, valid during one call of a pattern.
struct PyRewriter {
  /// Throws if the call has ended, or if this is another thread's or is not the
  /// innermost one's.
  Frame &getFrame() const;
  GuardedRewriter &get() const { return getFrame().getRewriter(); }

  Frame *frame = nullptr;
};

/// Runs the calls of one Python pattern.
class PatternCaller {
public:
  /// `rewriterType` is a subclass of `PyRewriter`, and must outlive this.
  PatternCaller(std::string who, nb::handle rewriterType)
      : who(std::move(who)), rewriterType(rewriterType) {}

  /// Runs `body` with the view of `root` and a rewriter, with the insertion
  /// point before `root`. Succeeds if the IR changed through `rewriter`, even
  /// if `body` then raised.
  mlir::LogicalResult
  call(GuardedRewriter &rewriter, mlir::Operation *root,
       llvm::function_ref<void(nb::handle op, nb::handle rewriter)> body) const;

private:
  std::string who;
  nb::handle rewriterType;
};

/// Converts a value, an op, which stands for its results, or a sequence.
llvm::SmallVector<mlir::Value> valuesFromPython(nb::handle object);

/// Converts an op name, or a class with `OPERATION_NAME`.
mlir::OperationName opNameFromPython(nb::handle name,
                                     mlir::MLIRContext *context);

void bindRewriter(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_REWRITE_REWRITER_H
