//===- AttrSyntax.cpp - How one attribute is written in a format ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace lathe;

static SmallVector<int64_t> getSizes(Attribute attr) {
  if (auto dense = dyn_cast<DenseI64ArrayAttr>(attr))
    return SmallVector<int64_t>(dense.asArrayRef());
  return llvm::map_to_vector(cast<ArrayAttr>(attr), [](Attribute size) {
    return cast<IntegerAttr>(size).getInt();
  });
}

bool lathe::isShape(Attribute attr) {
  return llvm::all_of(getSizes(attr), [](int64_t size) {
    return size >= 0 || ShapedType::isDynamic(size);
  });
}

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

OptionalParseResult lathe::parseOptionalPunctuation(StringRef text,
                                                    AsmParser &parser) {
  using Method = ParseResult (AsmParser::*)();
  Method method = llvm::StringSwitch<Method>(text)
                      .Case(",", &AsmParser::parseOptionalComma)
                      .Case(":", &AsmParser::parseOptionalColon)
                      .Case("->", &AsmParser::parseOptionalArrow)
                      .Case("(", &AsmParser::parseOptionalLParen)
                      .Case(")", &AsmParser::parseOptionalRParen)
                      .Case("[", &AsmParser::parseOptionalLSquare)
                      .Case("]", &AsmParser::parseOptionalRSquare)
                      .Case("<", &AsmParser::parseOptionalLess)
                      .Case(">", &AsmParser::parseOptionalGreater)
                      .Case("{", &AsmParser::parseOptionalLBrace)
                      .Case("}", &AsmParser::parseOptionalRBrace)
                      .Case("=", &AsmParser::parseOptionalEqual)
                      .Case("?", &AsmParser::parseOptionalQuestion)
                      .Case("+", &AsmParser::parseOptionalPlus)
                      .Case("-", &AsmParser::parseOptionalMinus)
                      .Case("*", &AsmParser::parseOptionalStar)
                      .Case("/", &AsmParser::parseOptionalSlash)
                      .Case("|", &AsmParser::parseOptionalVerticalBar)
                      .Case("...", &AsmParser::parseOptionalEllipsis)
                      .Default(nullptr);
  return method ? ifParsed((parser.*method)()) : std::nullopt;
}

static bool hasFlags(const Field &field) {
  return field.syntax == AttrSyntax::Flags ||
         field.syntax == AttrSyntax::QuotedFlags;
}

/// The printer writes such a word without quotes.
static bool isBare(StringRef word) {
  return !word.empty() && !llvm::isDigit(word.front()) &&
         llvm::all_of(word,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

/// Reads one of the field's keywords, or any string if one may need quotes.
static bool parseWord(const Field &field, AsmParser &parser,
                      std::string &text) {
  for (StringRef keyword : field.keywords) {
    if (succeeded(parser.parseOptionalKeyword(keyword))) {
      text = keyword;
      return true;
    }
  }
  return (hasFlags(field) || !llvm::all_of(field.keywords, isBare)) &&
         succeeded(parser.parseOptionalString(&text));
}

static OptionalParseResult parseEnum(const Field &field, AsmParser &parser,
                                     Attribute &attr) {
  bool isFlags = hasFlags(field);
  SMLoc loc = parser.getCurrentLocation();
  std::string text;
  if (!parseWord(field, parser, text))
    return std::nullopt;
  SmallVector<StringRef> words;
  while (isFlags && succeeded(parser.parseOptionalVerticalBar())) {
    std::string next;
    if (parser.parseKeywordOrString(&next))
      return failure();
    text += "|" + next;
  }
  StringRef(text).split(words, '|', isFlags ? -1 : 0, /*KeepEmpty=*/!isFlags);

  uint64_t value = 0;
  for (StringRef word : words) {
    auto found = llvm::find(field.keywords, word.trim());
    if (found == field.keywords.end())
      return parser.emitError(loc, "expected ")
             << field.summary << ", but got '" << word << "'";
    value |= field.cases[found - field.keywords.begin()];
  }
  attr = IntegerAttr::get(
      field.exactType, APInt(field.exactType.getIntOrFloatBitWidth(), value));
  return success();
}

static OptionalParseResult parseDecimal(Type type, AsmParser &parser,
                                        Attribute &attr) {
  SMLoc loc = parser.getCurrentLocation();
  APInt value;
  OptionalParseResult result = parser.parseOptionalDecimalInteger(value);
  if (!result.has_value() || failed(*result))
    return result;
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  bool isSigned =
      value.isNegative() || type.isSignedInteger() || type.isIndex();
  if ((isSigned ? value.getSignificantBits() : value.getActiveBits()) > width ||
      (value.isNegative() && type.isUnsignedInteger()))
    return parser.emitError(loc, "the number is out of range for ") << type;
  attr = IntegerAttr::get(type, value.sextOrTrunc(width));
  return success();
}

template <typename Array>
static OptionalParseResult parseDenseArray(AsmParser &parser, Attribute &attr) {
  if (failed(parser.parseOptionalLSquare()))
    return std::nullopt;
  if (succeeded(parser.parseOptionalRSquare())) {
    attr = Array::get(parser.getContext(), {});
    return success();
  }
  attr = Array::parseWithoutBraces(parser, {});
  return failure(!attr || parser.parseRSquare());
}

static OptionalParseResult parseStripped(const ParametricDefinition &definition,
                                         bool mayBeAbsent, AsmParser &parser,
                                         Attribute &attr) {
  char next = *parser.getCurrentLocation().getPointer();
  if (next == '#' || next == '!')
    return parser.parseAttribute(attr);
  if (mayBeAbsent && StringRef(">]}),:").contains(next))
    return std::nullopt;
  TypeOrAttr instance = parseParameters(definition, parser);
  auto type = dyn_cast_if_present<Type>(instance);
  attr = type ? TypeAttr::get(type) : dyn_cast_if_present<Attribute>(instance);
  return success(bool(attr));
}

/// MLIR has no method that reads a token of whichever kind.
static ParseResult skipToken(AsmParser &parser) {
  const char *start = parser.getCurrentLocation().getPointer();
  for (size_t size : {3, 2, 1})
    if (!memchr(start, 0, size) &&
        parseOptionalPunctuation({start, size}, parser).has_value())
      return success();
  std::string word;
  APInt integer;
  double number;
  return success(succeeded(parser.parseOptionalKeywordOrString(&word)) ||
                 parser.parseOptionalInteger(integer).has_value() ||
                 succeeded(parser.parseFloat(number)));
}

Attribute lathe::parseText(AsmParser &parser, const char *end) {
  auto here = [&] { return parser.getCurrentLocation().getPointer(); };
  Builder &builder = parser.getBuilder();
  SmallVector<Attribute> pieces;
  std::string text;
  const char *first = here();
  for (int depth = 0; !end || here() < end;) {
    const char *start = here();
    if (!end && !depth && start != first &&
        (*first == '<' || StringRef(">]}),").contains(*start)))
      break;
    depth += StringRef("<[{(").contains(*start);
    depth -= StringRef(">]})").contains(*start);
    if (llvm::isSpace(start[-1]) && (start != first || *start != '<'))
      text += ' ';
    if (StringRef("#!@").contains(*start) ||
        !strncmp(start, "dense_resource<", 15)) {
      pieces.push_back(builder.getStringAttr(std::exchange(text, "")));
      if (parser.parseAttribute(pieces.emplace_back()))
        return {};
      continue;
    }
    if (skipToken(parser))
      return {};
    StringRef token(start, here() - start);
    text += *start == '"' ? token.rtrim() : token.take_until(llvm::isSpace);
  }
  pieces.push_back(builder.getStringAttr(text));
  return builder.getArrayAttr(pieces);
}

static OptionalParseResult parseList(const Field &element, bool mayBeAbsent,
                                     AsmParser &parser, Attribute &attr) {
  SmallVector<Attribute> items;
  do {
    Attribute item;
    OptionalParseResult result =
        parseAttribute(element, /*mayBeAbsent=*/items.empty(), parser, item);
    if (!result.has_value() && !items.empty())
      return parser.emitError(parser.getCurrentLocation(), "expected ")
             << element.summary << " after ','";
    if (!result.has_value() && !mayBeAbsent)
      break;
    if (!result.has_value() || failed(*result))
      return result;
    items.push_back(item);
  } while (succeeded(parser.parseOptionalComma()));
  attr = parser.getBuilder().getArrayAttr(items);
  return success();
}

OptionalParseResult lathe::parseAttribute(const Field &field, bool mayBeAbsent,
                                          AsmParser &parser, Attribute &attr) {
  Builder &builder = parser.getBuilder();
  switch (field.syntax) {
  case AttrSyntax::Plain:
    if (mayBeAbsent)
      return parser.parseOptionalAttribute(attr, field.exactType);
    return parser.parseAttribute(attr, field.exactType);
  case AttrSyntax::Keyword: {
    std::string text;
    if (!parseWord(field, parser, text))
      return std::nullopt;
    attr = builder.getStringAttr(text);
    return success();
  }
  case AttrSyntax::SymbolName: {
    StringAttr name;
    ParseResult result = parser.parseOptionalSymbolName(name);
    attr = name;
    return ifParsed(result);
  }
  case AttrSyntax::DenseArray:
    return field.exactType.isInteger(32)
               ? parseDenseArray<DenseI32ArrayAttr>(parser, attr)
               : parseDenseArray<DenseI64ArrayAttr>(parser, attr);
  case AttrSyntax::Stripped:
    return parseStripped(*field.parametric, mayBeAbsent, parser, attr);
  case AttrSyntax::Enum:
  case AttrSyntax::Flags:
  case AttrSyntax::QuotedFlags:
    return parseEnum(field, parser, attr);
  case AttrSyntax::Decimal:
    return parseDecimal(field.exactType, parser, attr);
  case AttrSyntax::List:
    return parseList(*field.element, mayBeAbsent, parser, attr);
  case AttrSyntax::Dimensions:
  case AttrSyntax::DimensionsAndX: {
    SmallVector<int64_t> sizes;
    if (parser.parseDimensionList(sizes, /*allowDynamic=*/true,
                                  field.syntax == AttrSyntax::DimensionsAndX))
      return failure();
    if (sizes.empty() && mayBeAbsent)
      return std::nullopt;
    attr = field.exactType ? Attribute(builder.getDenseI64ArrayAttr(sizes))
                           : builder.getI64ArrayAttr(sizes);
    return success();
  }
  }
  llvm_unreachable("unknown syntax");
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

static void printEnum(const Field &field, Attribute attr, AsmPrinter &printer) {
  uint64_t value = cast<IntegerAttr>(attr).getValue().getZExtValue();
  if (auto found = llvm::find(field.cases, value); found != field.cases.end())
    return printer.printKeywordOrString(
        field.keywords[found - field.cases.begin()]);

  SmallVector<StringRef> words;
  uint64_t shown = 0;
  for (auto [keyword, bits] : llvm::zip(field.keywords, field.cases)) {
    if ((bits & value) == bits && (bits & ~shown)) {
      words.push_back(keyword);
      shown |= bits;
    }
  }
  if (field.syntax == AttrSyntax::QuotedFlags || words.empty())
    return printer.printString(llvm::join(words, "|"));
  printer << llvm::join(words, "|");
}

static void printStripped(const ParametricDefinition &definition,
                          Attribute attr, AsmPrinter &printer) {
  Type type = getInnerType(attr);
  if (definition.isType && failed(printer.printAlias(type)))
    printParameters(definition, type, printer);
  else if (!definition.isType && type && !isa<NoneType>(type))
    printer.printAttribute(attr);
  else if (!definition.isType && failed(printer.printAlias(attr)))
    printParameters(definition, attr, printer);
}

void lathe::printText(Attribute text, AsmPrinter &printer) {
  for (Attribute piece : cast<ArrayAttr>(text)) {
    if (auto string = dyn_cast<StringAttr>(piece))
      printer << string.getValue();
    else
      printer << piece;
  }
}

bool lathe::printsNothing(const Field &field, Attribute attr) {
  if (field.syntax != AttrSyntax::List &&
      field.syntax != AttrSyntax::Dimensions &&
      field.syntax != AttrSyntax::DimensionsAndX)
    return false;
  auto dense = dyn_cast<DenseArrayAttr>(attr);
  auto array = dyn_cast<ArrayAttr>(attr);
  return dense ? dense.empty() : array && array.empty();
}

void lathe::printAttribute(const Field &field, Attribute attr,
                           AsmPrinter &printer) {
  // A replacer can put anything into a parameter.
  if (field.syntax != AttrSyntax::Plain && !field.constraint(attr))
    return printer.printAttribute(attr);
  switch (field.syntax) {
  case AttrSyntax::Plain:
  case AttrSyntax::Decimal:
    return field.exactType ? printer.printAttributeWithoutType(attr)
                           : printer.printAttribute(attr);
  case AttrSyntax::Keyword:
    return printer.printKeywordOrString(cast<StringAttr>(attr).getValue());
  case AttrSyntax::SymbolName:
    return printer.printSymbolName(cast<StringAttr>(attr).getValue());
  case AttrSyntax::DenseArray:
    if (auto array = dyn_cast<DenseI32ArrayAttr>(attr))
      return array.print(printer);
    return cast<DenseI64ArrayAttr>(attr).print(printer);
  case AttrSyntax::Stripped:
    return printStripped(*field.parametric, attr, printer);
  case AttrSyntax::Enum:
  case AttrSyntax::Flags:
  case AttrSyntax::QuotedFlags:
    return printEnum(field, attr, printer);
  case AttrSyntax::List:
    return llvm::interleaveComma(
        cast<ArrayAttr>(attr), printer,
        [&](Attribute item) { printAttribute(*field.element, item, printer); });
  case AttrSyntax::Dimensions:
  case AttrSyntax::DimensionsAndX: {
    SmallVector<int64_t> sizes = getSizes(attr);
    printer.printDimensionList(sizes);
    if (field.syntax == AttrSyntax::DimensionsAndX && !sizes.empty())
      printer << 'x';
    return;
  }
  }
}
