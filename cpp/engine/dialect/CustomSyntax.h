//===- CustomSyntax.h - Syntax that hooks parse and print -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_CUSTOMSYNTAX_H
#define LATHE_ENGINE_DIALECT_CUSTOMSYNTAX_H

#include "engine/dialect/Definition.h"
#include "mlir/IR/OpImplementation.h"

namespace lathe {

/// Serves one call of a hook that parses. Names of values, regions and blocks
/// are not fit to be handed out yet, so the hook gets indices of them.
class CustomParser {
public:
  explicit CustomParser(mlir::AsmParser &parser) : parser(parser) {}
  /// The regions are added to `state`.
  CustomParser(mlir::OpAsmParser &parser, mlir::OperationState &state)
      : parser(parser), opParser(&parser), state(&state) {}

  /// Returns one entry for each argument of `directive` that is not a `ref`.
  mlir::FailureOr<Datum> run(const Origin &origin,
                             const FormatElement &directive,
                             llvm::ArrayRef<Datum> references);

  llvm::SmallVector<mlir::OpAsmParser::Argument> names;
  llvm::SmallVector<mlir::Region *> regions;
  llvm::SmallVector<mlir::Block *> blocks;

private:
  /// Each returns None, and has consumed nothing, if what it is asked for is
  /// optional and not there.
  mlir::FailureOr<Datum> read(llvm::StringRef what,
                              llvm::ArrayRef<Datum> options);
  mlir::FailureOr<Datum> readForOp(llvm::StringRef what,
                                   llvm::ArrayRef<Datum> options);

  mlir::AsmParser &parser;
  mlir::OpAsmParser *opParser = nullptr;
  mlir::OperationState *state = nullptr;
};

/// Asks a hook of `op` that has to do with printing. Returns None if it broke,
/// or if it is such a hook that prints: the op then does without its own.
Datum askWhilePrinting(mlir::Operation *op, llvm::StringRef hook,
                       llvm::ArrayRef<Datum> arguments);

/// A hook prints by returning a list of pieces, so that one that breaks leaves
/// no half line behind. `opPrinter` is null for a type or an attribute.
void printPieces(const Datum &pieces, mlir::AsmPrinter &printer,
                 mlir::OpAsmPrinter *opPrinter);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_CUSTOMSYNTAX_H
