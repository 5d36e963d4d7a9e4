//===- RewriterState.h - What the driver has put off ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_REWRITERSTATE_H
#define LATHE_ENGINE_CONVERSION_REWRITERSTATE_H

#include "mlir/Transforms/DialectConversion.h"

/// The engine exports this class but has no header for it. Only its members can
/// tell which ops and values a conversion has replaced, since those stay in the
/// IR until it commits.
struct mlir::detail::ConversionPatternRewriterImpl {
  using ValueVector = SmallVector<Value, 1>;

  bool wasOpReplaced(Operation *op) const;
  /// Replaced, or inside a recursively legal op.
  bool isOpIgnored(Operation *op) const;
  ValueVector lookupOrDefault(Value from, TypeRange desiredTypes,
                              bool skipPureTypeConversions) const;
  LogicalResult remapValues(StringRef noun, std::optional<Location> loc,
                            ValueRange values,
                            SmallVector<ValueVector> &remapped);
};

namespace lathe {
using RewriterState = mlir::detail::ConversionPatternRewriterImpl;
} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_REWRITERSTATE_H
