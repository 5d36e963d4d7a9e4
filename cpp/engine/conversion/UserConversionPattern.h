//===- UserConversionPattern.h - A pattern with an adaptor ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_USERCONVERSIONPATTERN_H
#define LATHE_ENGINE_CONVERSION_USERCONVERSIONPATTERN_H

#include "mlir/Transforms/DialectConversion.h"

namespace lathe {

struct UserConversionPattern {
  std::string name;
  /// The Python file and line.
  std::string source;
  /// Without one, the pattern is offered every op.
  std::optional<mlir::OperationName> root;
  unsigned benefit = 1;
  bool boundedRecursion = false;
  const mlir::TypeConverter *converter = nullptr;
  /// Gets the root and, for each of its operands, the converted values.
  std::function<mlir::LogicalResult(mlir::Operation *,
                                    llvm::ArrayRef<mlir::ValueRange>,
                                    mlir::ConversionPatternRewriter &)>
      body;
};

void addConversionPattern(mlir::RewritePatternSet &set,
                          UserConversionPattern pattern);

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_USERCONVERSIONPATTERN_H
