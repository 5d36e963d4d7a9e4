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

/// Reads one of the field's keywords, or several if they are flags.
static OptionalParseResult parseChoice(const Field &field, AsmParser &parser,
                                       Attribute &attr) {
  SMLoc loc = parser.getCurrentLocation();
  auto keyword = llvm::find_if(field.keywords, [&](StringRef candidate) {
    return succeeded(parser.parseOptionalKeyword(candidate));
  });
  std::string text;
  if (keyword != field.keywords.end())
    text = *keyword;
  else if (!field.takesQuotes || failed(parser.parseOptionalString(&text)))
    return std::nullopt;

  bool isFlags = field.syntax != AttrSyntax::Keyword;
  while (isFlags && succeeded(parser.parseOptionalVerticalBar())) {
    std::string next;
    if (parser.parseKeywordOrString(&next))
      return failure();
    text += "|" + next;
  }
  SmallVector<StringRef> words;
  StringRef(text).split(words, '|', isFlags ? -1 : 0, /*KeepEmpty=*/!isFlags);

  APInt bits(isFlags ? field.exactType.getIntOrFloatBitWidth() : 0, 0);
  for (StringRef word : words) {
    keyword = llvm::find(field.keywords, isFlags ? word.trim() : word);
    if (keyword == field.keywords.end())
      return parser.emitError(loc, "expected ")
             << field.summary << ", but got '" << word << "'";
    attr = field.choices[keyword - field.keywords.begin()];
    if (isFlags)
      bits |= cast<IntegerAttr>(attr).getValue();
  }
  if (isFlags)
    attr = IntegerAttr::get(field.exactType, bits);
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

OptionalParseResult lathe::parseAttribute(const Field &field, bool mayBeAbsent,
                                          AsmParser &parser, Attribute &attr) {
  Builder &builder = parser.getBuilder();
  switch (field.syntax) {
  case AttrSyntax::Plain:
    if (mayBeAbsent)
      return parser.parseOptionalAttribute(attr, field.exactType);
    return parser.parseAttribute(attr, field.exactType);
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
  case AttrSyntax::Keyword:
  case AttrSyntax::Flags:
  case AttrSyntax::QuotedFlags:
    return parseChoice(field, parser, attr);
  case AttrSyntax::Decimal:
    return parseDecimal(field.exactType, parser, attr);
  case AttrSyntax::List: {
    const Field &element = field.element.front();
    SmallVector<Attribute> items;
    OptionalParseResult result = parseList(
        parser, /*takesSeveral=*/true, element.summary, items, [&](auto &item) {
          return parseAttribute(element, items.empty(), parser, item);
        });
    if (!result.has_value() && mayBeAbsent)
      return std::nullopt;
    attr = builder.getArrayAttr(items);
    return result.has_value() ? *result : ParseResult(success());
  }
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

static void printChoice(const Field &field, Attribute attr,
                        AsmPrinter &printer) {
  for (auto [keyword, choice] : llvm::zip(field.keywords, field.choices))
    if (choice == attr)
      return printer.printKeywordOrString(keyword);

  SmallVector<StringRef> words;
  uint64_t value = cast<IntegerAttr>(attr).getValue().getZExtValue(), shown = 0;
  for (auto [keyword, choice] : llvm::zip(field.keywords, field.choices)) {
    uint64_t bits = cast<IntegerAttr>(choice).getValue().getZExtValue();
    if ((bits & value) == bits && (bits & ~shown)) {
      words.push_back(keyword);
      shown |= bits;
    }
  }
  if (field.syntax == AttrSyntax::QuotedFlags || words.empty())
    return printer.printString(llvm::join(words, "|"));
  printer << llvm::join(words, "|");
}

void lathe::printStripped(TypeOrAttr instance, AsmPrinter &printer) {
  auto type = dyn_cast<Type>(instance);
  if (failed(type ? printer.printAlias(type)
                  : printer.printAlias(cast<Attribute>(instance))))
    printParameters(instance, printer);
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
  case AttrSyntax::SymbolName:
    return printer.printSymbolName(cast<StringAttr>(attr).getValue());
  case AttrSyntax::DenseArray:
    if (auto array = dyn_cast<DenseI32ArrayAttr>(attr))
      return array.print(printer);
    return cast<DenseI64ArrayAttr>(attr).print(printer);
  case AttrSyntax::Stripped: {
    Type type = getInnerType(attr);
    if (field.parametric->isType)
      return printStripped(type, printer);
    // Only the whole form has a place for the attribute's type.
    return type && !isa<NoneType>(type) ? printer.printAttribute(attr)
                                        : printStripped(attr, printer);
  }
  case AttrSyntax::Keyword:
  case AttrSyntax::Flags:
  case AttrSyntax::QuotedFlags:
    return printChoice(field, attr, printer);
  case AttrSyntax::List:
    return llvm::interleaveComma(
        cast<ArrayAttr>(attr), printer, [&](Attribute item) {
          printAttribute(field.element.front(), item, printer);
        });
  case AttrSyntax::Dimensions:
  case AttrSyntax::DimensionsAndX: {
    SmallVector<int64_t> sizes = *getIntegers(attr);
    printer.printDimensionList(sizes);
    if (field.syntax == AttrSyntax::DimensionsAndX && !sizes.empty())
      printer << 'x';
    return;
  }
  }
}
