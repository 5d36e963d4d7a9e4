//===- FormatParser.cpp - Parsing by an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/FormatParser.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

static OptionalParseResult ifParsed(ParseResult result) {
  return succeeded(result) ? OptionalParseResult(success()) : std::nullopt;
}

static ParseResult parseOptionalPunctuation(StringRef text, AsmParser &parser) {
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
                      .Case("...", &AsmParser::parseOptionalEllipsis);
  return (parser.*method)();
}

/// The printer writes such a word without quotes.
static bool isBare(StringRef word) {
  return !word.empty() && !llvm::isDigit(word.front()) &&
         llvm::all_of(word,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static OptionalParseResult
parseKeywordAttr(const Field &field, AsmParser &parser, Attribute &attr) {
  std::string text;
  auto found = llvm::find_if(field.keywords, [&](StringRef keyword) {
    return succeeded(parser.parseOptionalKeyword(keyword));
  });
  if (found != field.keywords.end())
    text = *found;
  else if (llvm::all_of(field.keywords, isBare) ||
           failed(parser.parseOptionalString(&text)))
    return std::nullopt;
  attr = parser.getBuilder().getStringAttr(text);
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

OptionalParseResult FormatParser::parseAttribute(const Field &field,
                                                 bool mayBeAbsent,
                                                 Attribute &attr) {
  switch (field.syntax) {
  case AttrSyntax::Plain:
    if (mayBeAbsent)
      return parser.parseOptionalAttribute(attr, field.exactType);
    return parser.parseAttribute(attr, field.exactType);
  case AttrSyntax::Keyword:
    return parseKeywordAttr(field, parser, attr);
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
    return parser.parseCustomAttributeWithFallback(
        attr, Type(), [&](Attribute &result, Type) {
          result = dyn_cast_if_present<Attribute>(
              parseParameters(*field.parametric, parser));
          return success(bool(result));
        });
  }
  llvm_unreachable("unknown syntax");
}

ParseResult FormatParser::parse(ArrayRef<FormatElement> elements) {
  for (const FormatElement &element : elements) {
    OptionalParseResult result = tryParse(element, /*mayBeAbsent=*/false);
    if (result.has_value() ? failed(*result) : failed(onAbsent(element)))
      return failure();
  }
  return success();
}

ParseResult FormatParser::onAbsent(const FormatElement &element) {
  SMLoc loc = parser.getCurrentLocation();
  if (element.kind == Kind::Keyword || element.kind == Kind::Punctuation)
    return parser.emitError(loc, "expected '") << element.text << "'";
  FieldKind kind = element.field.kind;
  const Field *field = getField(element.field);
  if (!field || (field->arity != Arity::Single && kind != FieldKind::Attribute))
    return success();
  InFlightDiagnostic error = parser.emitError(loc, "expected ");
  error << (element.kind == Kind::Types ? "the type of " : "") << nounOf(kind)
        << " '" << field->name.getValue() << "'";
  if (kind == FieldKind::Attribute)
    error << ", which is " << field->summary;
  return error;
}

OptionalParseResult FormatParser::tryParseGroup(const FormatElement &group) {
  ArrayRef<FormatElement> elements =
      ArrayRef(group.children).drop_while([](const FormatElement &element) {
        return element.kind == Kind::Whitespace;
      });
  OptionalParseResult first = tryParse(elements[0], /*mayBeAbsent=*/true);
  if (!first.has_value() || failed(*first))
    return first;
  if (parse(elements.drop_front()))
    return failure();
  onGroup(group);
  return success();
}

ParseResult FormatParser::parseAnyOrder(ArrayRef<FormatElement> groups) {
  SmallVector<const FormatElement *> unseen(llvm::make_pointer_range(groups));
  for (auto *next = unseen.begin(); next != unseen.end();) {
    OptionalParseResult result = tryParseGroup(**next);
    if (!result.has_value()) {
      ++next;
      continue;
    }
    if (failed(*result))
      return failure();
    unseen.erase(next);
    next = unseen.begin();
  }
  return success();
}

OptionalParseResult FormatParser::tryParse(const FormatElement &element,
                                           bool mayBeAbsent) {
  switch (element.kind) {
  case Kind::Keyword:
    return ifParsed(parser.parseOptionalKeyword(element.text));
  case Kind::Punctuation:
    return ifParsed(parseOptionalPunctuation(element.text, parser));
  case Kind::Whitespace:
    return success();
  case Kind::Group: {
    OptionalParseResult result = tryParseGroup(element);
    return result.has_value() ? *result : parse(element.otherwise);
  }
  case Kind::AnyOrder:
    return parseAnyOrder(element.children);
  default:
    return parseDirective(element, mayBeAbsent);
  }
}

namespace {
class ParameterParser final : public FormatParser {
public:
  ParameterParser(AsmParser &parser, ArrayRef<Field> fields)
      : FormatParser(parser), fields(fields) {
    for (const Field &field : fields)
      values.push_back(field.defaultValue);
  }

  SmallVector<Attribute> values;

private:
  OptionalParseResult parseDirective(const FormatElement &element,
                                     bool mayBeAbsent) override {
    Attribute attr;
    OptionalParseResult result =
        parseAttribute(*getField(element.field), mayBeAbsent, attr);
    if (attr)
      values[element.field.index] = attr;
    return result;
  }

  const Field *getField(FieldRef ref) override { return &fields[ref.index]; }

  void onGroup(const FormatElement &group) override {
    if (!values[group.field.index])
      values[group.field.index] = UnitAttr::get(parser.getContext());
  }

  ArrayRef<Field> fields;
};
} // namespace

TypeOrAttr lathe::parseParameters(const ParametricDefinition &definition,
                                  AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  ParameterParser parameterParser(parser, definition.parameters);
  if (parameterParser.parse(definition.format))
    return {};
  Verdict verdict = definition.check(parameterParser.values);
  if (failed(verdict))
    return {};
  if (verdict->empty())
    return definition.getUnchecked(parameterParser.values);
  parser.emitError(loc, *verdict);
  return {};
}
