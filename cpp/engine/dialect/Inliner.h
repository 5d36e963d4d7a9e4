//===- Inliner.h - How MLIR's inliner treats defined ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_INLINER_H
#define LATHE_ENGINE_DIALECT_INLINER_H

#include "mlir/Transforms/InliningUtils.h"

namespace lathe {

/// Allows all inlining that leaves the IR valid, unless a hook of the dialect
/// or the attribute `no_inline` forbids it.
struct DefinedInliner : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(mlir::Operation *call, mlir::Operation *callable,
                       bool) const override;
  bool isLegalToInline(mlir::Region *dest, mlir::Region *source, bool,
                       mlir::IRMapping &) const override;
  bool isLegalToInline(mlir::Operation *op, mlir::Region *dest, bool,
                       mlir::IRMapping &) const override;
  void handleTerminator(mlir::Operation *op, mlir::Block *next) const override;
  void handleTerminator(mlir::Operation *op,
                        mlir::ValueRange replaced) const override;
  mlir::Operation *materializeCallConversion(mlir::OpBuilder &builder,
                                             mlir::Value input, mlir::Type type,
                                             mlir::Location loc) const override;
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_INLINER_H
