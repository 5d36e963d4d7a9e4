//===- Number.h - An integer or a float, and its type ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_NUMBER_H
#define LATHE_ENGINE_RULES_NUMBER_H

#include "mlir/IR/BuiltinAttributes.h"

#include <variant>

namespace lathe {

/// How the bits of an integer are read.
enum class Reading { Signed, Unsigned, Either };

/// A scalar or a splat. A *plain* number has no type yet: it is a signed
/// integer of whatever width it needs, or a double.
struct Number {
  static Number plain(int64_t value) {
    return {llvm::APInt(64, value, /*isSigned=*/true), {}};
  }

  /// Fails unless `attribute` is an integer, a float or a splat of one.
  static std::optional<Number> of(mlir::Attribute attribute);

  const llvm::APInt *getInteger() const {
    return std::get_if<llvm::APInt>(&value);
  }
  const llvm::APFloat *getFloat() const {
    return std::get_if<llvm::APFloat>(&value);
  }
  mlir::Type getElementType() const;

  /// Returns this number in `type`, which may have a shape. A typed number must
  /// have that element type already, and a plain one must fit it.
  std::optional<Number> as(mlir::Type type,
                           Reading reading = Reading::Either) const;

  /// Returns null if the type has a shape that no constant can have.
  mlir::TypedAttr toAttribute() const;

  std::variant<llvm::APInt, llvm::APFloat> value;
  mlir::Type type;
};

/// Like `getElementTypeOrSelf`, but quick for scalars, and null for null.
mlir::Type elementTypeOf(mlir::Type type);

/// The width of an integer, an index or a float, or else 0.
unsigned bitWidthOf(mlir::Type element);

} // namespace lathe

#endif // LATHE_ENGINE_RULES_NUMBER_H
