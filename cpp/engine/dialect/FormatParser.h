//===- FormatParser.h - Parsing by an assembly format ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_FORMATPARSER_H
#define LATHE_ENGINE_DIALECT_FORMATPARSER_H

#include "engine/dialect/Format.h"

namespace lathe {

/// Parses the literals, the groups and the attributes of a format. A method
/// that returns an `OptionalParseResult` returns nothing, and has consumed
/// nothing, if what it parses is not there.
class FormatParser {
public:
  explicit FormatParser(mlir::AsmParser &parser) : parser(parser) {}
  virtual ~FormatParser() = default;

  mlir::ParseResult parse(llvm::ArrayRef<FormatElement> elements);

protected:
  virtual mlir::OptionalParseResult parseDirective(const FormatElement &element,
                                                   bool mayBeAbsent) = 0;
  /// Returns null if the reference is to all the fields of a kind.
  virtual const Field *getField(FieldRef ref) = 0;
  /// Called for a group that was there.
  virtual void onGroup(const FormatElement &group) = 0;

  /// MLIR can parse every kind of attribute only if it must be there.
  mlir::OptionalParseResult parseAttribute(const Field &field, bool mayBeAbsent,
                                           mlir::Attribute &attr);

  mlir::AsmParser &parser;

private:
  mlir::OptionalParseResult tryParse(const FormatElement &element,
                                     bool mayBeAbsent);
  mlir::OptionalParseResult tryParseGroup(const FormatElement &group);
  mlir::ParseResult parseAnyOrder(llvm::ArrayRef<FormatElement> groups);
  mlir::ParseResult onAbsent(const FormatElement &element);
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_FORMATPARSER_H
