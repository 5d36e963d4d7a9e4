//===- AttrSyntax.h - How one attribute is written in a format ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_ATTRSYNTAX_H
#define LATHE_ENGINE_DIALECT_ATTRSYNTAX_H

#include "engine/dialect/Definition.h"
#include "mlir/IR/OpImplementation.h"

namespace lathe {

/// Returns nothing, and has consumed nothing, if the attribute is not there.
/// MLIR can parse every kind of attribute only if it must be there.
mlir::OptionalParseResult parseAttribute(const Field &field, bool mayBeAbsent,
                                         mlir::AsmParser &parser,
                                         mlir::Attribute &attr);

/// Whether the syntax of `field` has no characters for `attr`.
bool printsNothing(const Field &field, mlir::Attribute attr);

void printAttribute(const Field &field, mlir::Attribute attr,
                    mlir::AsmPrinter &printer);

/// Accepts the arrays whose elements are sizes: not negative, or dynamic.
bool isShape(mlir::Attribute attr);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_ATTRSYNTAX_H
