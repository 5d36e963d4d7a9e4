//===- FormatParser.h - Parsing by an assembly format ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_FORMATPARSER_H
#define LATHE_ENGINE_DIALECT_FORMATPARSER_H

#include "engine/dialect/Format.h"

namespace lathe {

inline mlir::OptionalParseResult ifParsed(mlir::ParseResult result) {
  return succeeded(result) ? mlir::OptionalParseResult(mlir::success())
                           : std::nullopt;
}

mlir::OptionalParseResult parseOptionalPunctuation(llvm::StringRef text,
                                                   mlir::AsmParser &parser);

/// Parses the literals, the groups and the attributes of a format. A method
/// that returns an `OptionalParseResult` returns nothing, and has consumed
/// nothing, if what it parses is not there.
class FormatParser {
public:
  explicit FormatParser(mlir::AsmParser &parser) : parser(parser) {}
  virtual ~FormatParser() = default;

  mlir::ParseResult parse(llvm::ArrayRef<FormatElement> elements);

protected:
  /// For custom directives, and for what only an op has.
  virtual mlir::OptionalParseResult
  parseDirective(const FormatElement &element) = 0;
  /// Returns null if the reference is to all the fields of a kind.
  virtual const Field *getField(FieldRef ref) = 0;
  /// Returns what has been parsed for an attribute, or null.
  virtual mlir::Attribute getAttribute(FieldRef ref) = 0;
  virtual void setAttribute(FieldRef ref, mlir::Attribute attr) = 0;

  mlir::Attribute getAttributeOrDefault(FieldRef ref) {
    mlir::Attribute attr = getAttribute(ref);
    return attr ? attr : getField(ref)->defaultValue;
  }

  mlir::AsmParser &parser;

private:
  mlir::OptionalParseResult tryParse(const FormatElement &element,
                                     bool mayBeAbsent);
  mlir::OptionalParseResult tryParseGroup(const FormatElement &group);
  mlir::ParseResult parseAnyOrder(llvm::ArrayRef<FormatElement> groups);
  mlir::ParseResult parseStruct(llvm::ArrayRef<FormatElement> members);
  mlir::ParseResult onAbsent(const FormatElement &element);
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_FORMATPARSER_H
