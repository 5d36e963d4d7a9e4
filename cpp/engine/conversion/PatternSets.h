//===- PatternSets.h - MLIR's conversion patterns by name -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_PATTERNSETS_H
#define LATHE_ENGINE_CONVERSION_PATTERNSETS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir {
class TypeConverter;
} // namespace mlir

namespace lathe {

struct BuiltInSet {
  /// A set that ends in `-to-llvm` needs an `LLVMTypeConverter`, and one that
  /// ends in `-types` a converter of any kind.
  void addTo(mlir::RewritePatternSet &set,
             const mlir::TypeConverter *converter) const;

  llvm::StringRef name;
  /// The dialects whose ops it makes, with spaces between them.
  llvm::StringRef dialects;
  void (*populate)(mlir::RewritePatternSet &, const mlir::TypeConverter *);
};

llvm::ArrayRef<BuiltInSet> builtInSets();

std::unique_ptr<mlir::TypeConverter> makeConverter();
std::unique_ptr<mlir::TypeConverter>
makeLLVMConverter(mlir::MLIRContext *context, unsigned indexBitwidth,
                  bool useBarePtrCallConv);

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_PATTERNSETS_H
