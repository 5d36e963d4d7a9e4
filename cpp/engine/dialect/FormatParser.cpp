//===- FormatParser.cpp - Parsing by an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/FormatParser.h"

#include "engine/dialect/AttrSyntax.h"
#include "engine/dialect/CustomSyntax.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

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
                      .Case("...", &AsmParser::parseOptionalEllipsis);
  return ifParsed((parser.*method)());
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
  // A unit attribute has no syntax but that of its group.
  if (group.text == "flag")
    setAttribute(group.field, UnitAttr::get(parser.getContext()));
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

ParseResult FormatParser::parseStruct(ArrayRef<FormatElement> members) {
  bool isFirst = true;
  do {
    SMLoc loc = parser.getCurrentLocation();
    const auto *member = llvm::find_if(members, [&](const auto &candidate) {
      return succeeded(
          parser.parseOptionalKeyword(getField(candidate.field)->name));
    });
    if (member == members.end() && isFirst)
      break;
    if (member == members.end() || getAttribute(member->field)) {
      InFlightDiagnostic error = parser.emitError(loc, "expected each of ");
      llvm::interleaveComma(members, error, [&](const FormatElement &each) {
        error << "'" << getField(each.field)->name.getValue() << "'";
      });
      return error << " at most once, and nothing else";
    }
    isFirst = false;
    if (parser.parseEqual() || parse(*member))
      return failure();
  } while (succeeded(parser.parseOptionalComma()));

  for (const FormatElement &member : members)
    if (getField(member.field)->arity == Arity::Single &&
        !getAttributeOrDefault(member.field))
      return onAbsent(member);
  return success();
}

OptionalParseResult FormatParser::tryParse(const FormatElement &element,
                                           bool mayBeAbsent) {
  switch (element.kind) {
  case Kind::Keyword:
    return ifParsed(parser.parseOptionalKeyword(element.text));
  case Kind::Punctuation:
    return parseOptionalPunctuation(element.text, parser);
  case Kind::Whitespace:
    return success();
  case Kind::Group: {
    OptionalParseResult result = tryParseGroup(element);
    return result.has_value() ? *result : parse(element.otherwise);
  }
  case Kind::AnyOrder:
    return parseAnyOrder(element.children);
  case Kind::Times:
    return parser.parseXInDimensionList();
  case Kind::Struct:
    return parseStruct(element.children);
  default:
    break;
  }
  if (element.kind != Kind::Variable ||
      element.field.kind != FieldKind::Attribute)
    return parseDirective(element);
  Attribute attr;
  OptionalParseResult result =
      parseAttribute(*getField(element.field), mayBeAbsent, parser, attr);
  if (attr)
    setAttribute(element.field, attr);
  return result;
}

namespace {
class ParameterParser final : public FormatParser {
public:
  ParameterParser(AsmParser &parser, const ParametricDefinition &definition)
      : FormatParser(parser), definition(definition),
        values(definition.parameters.size()) {}

  SmallVector<Attribute> takeValues() {
    for (auto [field, value] : llvm::zip(definition.parameters, values))
      value = value ? value : field.defaultValue;
    return std::move(values);
  }

private:
  OptionalParseResult parseDirective(const FormatElement &custom) override {
    Datum::List references;
    for (const FormatElement &child : custom.children)
      if (child.kind == Kind::Reference)
        references.push_back({getAttributeOrDefault(child.children[0].field)});
    FailureOr<Datum> answer =
        CustomParser(parser).run(*definition.origin, custom, references);
    if (failed(answer))
      return failure();
    ArrayRef<Datum> entries = answer->items();
    for (const FormatElement &child : custom.children)
      if (child.kind != Kind::Reference)
        setAttribute(child.field, entries.consume_front().as<Attribute>());
    return success();
  }

  const Field *getField(FieldRef ref) override {
    return &definition.parameters[ref.index];
  }
  Attribute getAttribute(FieldRef ref) override { return values[ref.index]; }
  void setAttribute(FieldRef ref, Attribute attr) override {
    values[ref.index] = attr;
  }

  const ParametricDefinition &definition;
  SmallVector<Attribute> values;
};
} // namespace

TypeOrAttr lathe::parseParameters(const ParametricDefinition &definition,
                                  AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  ParameterParser parameterParser(parser, definition);
  if (parameterParser.parse(definition.format))
    return {};
  SmallVector<Attribute> values = parameterParser.takeValues();
  Verdict verdict = definition.check(values, parser.getEncodedSourceLoc(loc));
  if (failed(verdict))
    return {};
  if (verdict->empty())
    return definition.getUnchecked(values);
  parser.emitError(loc, *verdict);
  return {};
}
