//===- Format.h - Custom syntax from an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_FORMAT_H
#define LATHE_ENGINE_DIALECT_FORMAT_H

#include "engine/dialect/Definition.h"
#include "mlir/IR/OpImplementation.h"

namespace lathe {

/// Whether `{}` stands for a region with an empty block, not one without
/// blocks.
inline bool impliesBlock(const OpDefinition &definition) {
  return definition.hasTrait("NoTerminator") &&
         (definition.hasTrait("SingleBlock") ||
          definition.hasTrait("SymbolTable"));
}

mlir::ParseResult parseOp(const OpDefinition &definition,
                          mlir::OpAsmParser &parser,
                          mlir::OperationState &state);
void printOp(const OpDefinition &definition, mlir::Operation *op,
             mlir::OpAsmPrinter &printer, llvm::StringRef defaultDialect);

/// Parses a region of the op that `state` is to become, and adds it there.
mlir::OptionalParseResult
parseOptionalRegion(mlir::OpAsmParser &parser, mlir::OperationState &state,
                    llvm::ArrayRef<mlir::OpAsmParser::Argument> arguments,
                    mlir::Region *&region);
/// Leaves out what `parseOptionalRegion` adds by itself.
void printRegion(mlir::Region &region, bool withArguments,
                 mlir::OpAsmPrinter &printer);

/// These handle what follows the name. The parser returns null on an error.
/// Unless the name was left out, it is told the end of the whole and its type.
TypeOrAttr parseParameters(const ParametricDefinition &definition,
                           mlir::AsmParser &parser, const char *end = nullptr,
                           mlir::Type type = {});
void printParameters(const ParametricDefinition &definition,
                     TypeOrAttr instance, mlir::AsmPrinter &printer);

inline mlir::OptionalParseResult ifParsed(mlir::ParseResult result) {
  return succeeded(result) ? mlir::OptionalParseResult(mlir::success())
                           : std::nullopt;
}

mlir::OptionalParseResult parseOptionalPunctuation(llvm::StringRef text,
                                                   mlir::AsmParser &parser);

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

/// Reads syntax that only C++ knows, up to `end`, or if that is null as far as
/// one item of a list goes. Returns an array of strings, and of the types and
/// attributes among them, so that aliases and symbols keep their meaning.
mlir::Attribute parseText(mlir::AsmParser &parser, const char *end);
void printText(mlir::Attribute text, mlir::AsmPrinter &printer);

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

#endif // LATHE_ENGINE_DIALECT_FORMAT_H
