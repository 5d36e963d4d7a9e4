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

mlir::ParseResult parseOp(const OpDefinition &definition,
                          mlir::OpAsmParser &parser,
                          mlir::OperationState &state);
void printOp(mlir::Operation *op, mlir::OpAsmPrinter &printer,
             llvm::StringRef defaultDialect);

/// Parses a region of the op that `state` is to become, and adds it there.
mlir::OptionalParseResult
parseOptionalRegion(mlir::OpAsmParser &parser, mlir::OperationState &state,
                    llvm::ArrayRef<mlir::OpAsmParser::Argument> arguments,
                    mlir::Region *&region);

/// These handle what follows the name. The parser returns null on an error.
/// Unless the name was left out, it is told the end of the whole and its type.
TypeOrAttr parseParameters(const ParametricDefinition &definition,
                           mlir::AsmParser &parser, const char *end = nullptr,
                           mlir::Type type = {});
void printParameters(TypeOrAttr instance, mlir::AsmPrinter &printer);

/// Prints an alias, or else the parameters without the name.
void printStripped(TypeOrAttr instance, mlir::AsmPrinter &printer);

inline mlir::OptionalParseResult ifParsed(mlir::ParseResult result) {
  return succeeded(result) ? mlir::OptionalParseResult(mlir::success())
                           : std::nullopt;
}

/// Parses one item, or several with commas. Returns nothing if there is none.
template <typename T, typename ParseOne>
mlir::OptionalParseResult
parseList(mlir::AsmParser &parser, bool takesSeveral, llvm::StringRef noun,
          llvm::SmallVectorImpl<T> &list, ParseOne parseOne) {
  do {
    T item{};
    mlir::OptionalParseResult result = parseOne(item);
    if (!result.has_value() && !list.empty())
      return parser.emitError(parser.getCurrentLocation(),
                              "expected " + noun + " after ','");
    if (!result.has_value() || failed(*result))
      return result;
    list.push_back(std::move(item));
  } while (takesSeveral && succeeded(parser.parseOptionalComma()));
  return mlir::success();
}

mlir::OptionalParseResult parseOptionalPunctuation(llvm::StringRef text,
                                                   mlir::AsmParser &parser);

/// Returns nothing, and has consumed nothing, if the attribute is not there.
/// MLIR can parse every kind of attribute only if it must be there.
mlir::OptionalParseResult parseAttribute(const Field &field, bool mayBeAbsent,
                                         mlir::AsmParser &parser,
                                         mlir::Attribute &attr);

void printAttribute(const Field &field, mlir::Attribute attr,
                    mlir::AsmPrinter &printer);

/// Reads syntax that only C++ knows, up to `end`, or if that is null as far as
/// one item of a list goes. Returns an array of strings, and of the types and
/// attributes among them, so that aliases and symbols keep their meaning.
mlir::Attribute parseText(mlir::AsmParser &parser, const char *end);

/// Serves one call of a hook that parses. Names of values, regions and blocks
/// are not fit to be handed out yet, so the hook gets indices of them.
struct CustomParser {
  /// Returns None, and has consumed nothing, if what is asked for is optional
  /// and not there.
  mlir::FailureOr<Datum> read(llvm::StringRef what,
                              llvm::ArrayRef<Datum> options);

  mlir::AsmParser &parser;
  /// Null unless an op is being parsed. The regions are added to it.
  mlir::OperationState *state;

  llvm::SmallVector<mlir::OpAsmParser::Argument, 2> names = {};
  llvm::SmallVector<mlir::Region *> regions = {};
  llvm::SmallVector<mlir::Block *> blocks = {};
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_FORMAT_H
