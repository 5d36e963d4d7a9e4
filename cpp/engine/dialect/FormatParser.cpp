//===- FormatParser.cpp - Parsing by an assembly format -------------------===//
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
using Kind = FormatElement::Kind;

// Each function here that returns an OptionalParseResult returns nothing, and
// has consumed nothing, if what it parses is not there.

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

/// `mayBeAbsent` only matters for the attributes that cannot be tried.
static OptionalParseResult parseAttribute(const Field &field, AsmParser &parser,
                                          bool mayBeAbsent, Attribute &attr) {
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

namespace {
/// Parses the literals and the groups of a format.
class FormatParser {
public:
  explicit FormatParser(AsmParser &parser) : parser(parser) {}
  virtual ~FormatParser() = default;

  ParseResult parse(ArrayRef<FormatElement> elements) {
    for (const FormatElement &element : elements) {
      OptionalParseResult result = tryParse(element, /*mayBeAbsent=*/false);
      if (result.has_value() ? failed(*result) : failed(onAbsent(element)))
        return failure();
    }
    return success();
  }

protected:
  virtual OptionalParseResult parseDirective(const FormatElement &element,
                                             bool mayBeAbsent) = 0;
  /// Returns null if the reference is to all the fields of a kind.
  virtual const Field *getField(FieldRef ref) = 0;
  /// Called for a group that was there.
  virtual void onGroup(const FormatElement &group) = 0;

  AsmParser &parser;

private:
  ParseResult onAbsent(const FormatElement &element) {
    SMLoc loc = parser.getCurrentLocation();
    if (element.kind == Kind::Keyword || element.kind == Kind::Punctuation)
      return parser.emitError(loc, "expected '") << element.text << "'";
    FieldKind kind = element.field.kind;
    const Field *field = getField(element.field);
    if (!field ||
        (field->arity != Arity::Single && kind != FieldKind::Attribute))
      return success();
    InFlightDiagnostic error = parser.emitError(loc, "expected ");
    error << (element.kind == Kind::Types ? "the type of " : "") << nounOf(kind)
          << " '" << field->name.getValue() << "'";
    if (kind == FieldKind::Attribute)
      error << ", which is " << field->summary;
    return error;
  }

  OptionalParseResult tryParseGroup(const FormatElement &group) {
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

  ParseResult parseAnyOrder(ArrayRef<FormatElement> groups) {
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

  OptionalParseResult tryParse(const FormatElement &element, bool mayBeAbsent) {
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
};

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
        parseAttribute(*getField(element.field), parser, mayBeAbsent, attr);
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

/// What has been parsed for the fields of one kind: for each of them, or for
/// all at once.
template <typename T>
struct Parsed {
  explicit Parsed(size_t numFields) : lists(numFields + 1) {}

  SmallVector<T, 1> &operator[](unsigned index) {
    hasAll |= index == FormatElement::allFields;
    return index == FormatElement::allFields ? lists.back() : lists[index];
  }

  /// Hands what was parsed all at once to the fields.
  LogicalResult distribute(const OpDefinition &definition, FieldKind kind,
                           SmallVectorImpl<int32_t> &sizes) {
    if (!hasAll)
      return success();
    SmallVector<T, 1> &all = lists.back();
    if (sizes.empty() && failed(definition.share(kind, all.size(), sizes)))
      return failure();
    if (size_t(llvm::sum_of(sizes)) != all.size())
      return failure();
    auto next = std::make_move_iterator(all.begin());
    for (auto [list, size] : llvm::zip(lists, sizes)) {
      list.append(next, next + size);
      next += size;
    }
    all.clear();
    return success();
  }

  SmallVector<int32_t> getSizes() const {
    SmallVector<int32_t> sizes;
    for (const SmallVector<T, 1> &list : ArrayRef(lists).drop_back())
      sizes.push_back(list.size());
    return sizes;
  }

  SmallVector<SmallVector<T, 1>, 4> lists;
  bool hasAll = false;
};

class OpParser final : public FormatParser {
public:
  OpParser(OpAsmParser &parser, const OpDefinition &definition,
           OperationState &state)
      : FormatParser(parser), opParser(parser), definition(definition),
        state(state), operands(count(FieldKind::Operand)),
        operandTypes(count(FieldKind::Operand)),
        resultTypes(count(FieldKind::Result)),
        regions(count(FieldKind::Region)),
        successors(count(FieldKind::Successor)) {}

  /// Moves what was parsed into the state.
  ParseResult finish();

private:
  unsigned count(FieldKind kind) { return definition.fields(kind).size(); }

  const Field *getField(FieldRef ref) override {
    return ref.index == FormatElement::allFields ? nullptr : &definition[ref];
  }

  SmallVector<Type, 1> &typesOf(FieldRef ref) {
    return (ref.kind == FieldKind::Operand ? operandTypes
                                           : resultTypes)[ref.index];
  }

  void onGroup(const FormatElement &group) override {
    // A unit attribute has no syntax but that of its group.
    if (group.field.kind == FieldKind::Attribute &&
        !state.attributes.get(definition[group.field].name))
      state.addAttribute(definition[group.field].name,
                         UnitAttr::get(parser.getContext()));
  }

  /// Parses one item, or if the field is variadic any number with commas.
  template <typename T, typename ParseOne>
  OptionalParseResult parseList(FieldRef ref, SmallVectorImpl<T> &list,
                                ParseOne parseOne) {
    const Field *field = getField(ref);
    do {
      T item{};
      OptionalParseResult result = parseOne(item);
      if (!result.has_value() && !list.empty())
        return parser.emitError(parser.getCurrentLocation(),
                                "expected another item after ','");
      if (!result.has_value() || failed(*result))
        return result;
      list.push_back(std::move(item));
    } while ((!field || field->arity == Arity::Variadic) &&
             succeeded(parser.parseOptionalComma()));
    return success();
  }

  OptionalParseResult parseDirective(const FormatElement &element,
                                     bool mayBeAbsent) override;
  OptionalParseResult parseVariable(FieldRef ref, bool mayBeAbsent);
  FailureOr<Type> deduceType(const Field &field);
  ParseResult resolveOperands();
  ParseResult resolveResults();
  void addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes);

  OpAsmParser &opParser;
  const OpDefinition &definition;
  OperationState &state;
  Parsed<OpAsmParser::UnresolvedOperand> operands;
  Parsed<Type> operandTypes, resultTypes;
  Parsed<std::unique_ptr<Region>> regions;
  Parsed<Block *> successors;
};
} // namespace

OptionalParseResult OpParser::parseDirective(const FormatElement &element,
                                             bool mayBeAbsent) {
  if (element.kind == Kind::Variable)
    return parseVariable(element.field, mayBeAbsent);
  if (element.kind == Kind::AttrDict)
    return element.text.empty()
               ? parser.parseOptionalAttrDict(state.attributes)
               : parser.parseOptionalAttrDictWithKeyword(state.attributes);
  if (element.kind == Kind::Types)
    return parseList(element.field, typesOf(element.field), [&](Type &type) {
      return parser.parseOptionalType(type);
    });

  FunctionType type;
  if (parser.parseType(type))
    return failure();
  llvm::append_range(typesOf(element.children[0].field), type.getInputs());
  llvm::append_range(typesOf(element.children[1].field), type.getResults());
  return success();
}

OptionalParseResult OpParser::parseVariable(FieldRef ref, bool mayBeAbsent) {
  if (ref.kind == FieldKind::Operand)
    return parseList(ref, operands[ref.index], [&](auto &operand) {
      return opParser.parseOptionalOperand(operand);
    });
  if (ref.kind == FieldKind::Successor)
    return parseList(ref, successors[ref.index], [&](Block *&block) {
      return opParser.parseOptionalSuccessor(block);
    });
  if (ref.kind == FieldKind::Region)
    return parseList(ref, regions[ref.index], [&](auto &region) {
      OptionalParseResult result = opParser.parseOptionalRegion(region);
      if (region && region->empty() && impliesBlock(definition))
        region->emplaceBlock();
      return result;
    });

  Attribute attr;
  OptionalParseResult result =
      parseAttribute(definition[ref], parser, mayBeAbsent, attr);
  if (attr)
    state.addAttribute(definition[ref].name, attr);
  return result;
}

/// Returns null if the format does not leave the type to be deduced.
FailureOr<Type> OpParser::deduceType(const Field &field) {
  if (!field.typeSource)
    return field.exactType;
  const Field &source = definition[*field.typeSource];
  Type type;
  if (field.typeSource->kind == FieldKind::Attribute) {
    Attribute attr = state.attributes.get(source.name);
    if (attr || (attr = source.defaultValue))
      type = getInnerType(attr);
  } else if (typesOf(*field.typeSource).size() == 1) {
    type = typesOf(*field.typeSource).front();
  }
  if (type)
    return type;
  return parser.emitError(parser.getNameLoc(), "cannot take the type of '")
         << field.name.getValue() << "' from '" << source.name.getValue()
         << "', which has none";
}

void OpParser::addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes) {
  StringRef name = definition.getSegmentAttrName(kind);
  if (!name.empty())
    state.attributes.set(name, parser.getBuilder().getDenseI32ArrayAttr(sizes));
}

ParseResult OpParser::resolveOperands() {
  for (auto [field, names, types] :
       llvm::zip(definition.fields(FieldKind::Operand), operands.lists,
                 operandTypes.lists)) {
    if (types.empty() && !names.empty()) {
      FailureOr<Type> type = deduceType(field);
      if (failed(type))
        return failure();
      if (*type)
        types.assign(names.size(), *type);
    }
    if (opParser.resolveOperands(names, types, parser.getNameLoc(),
                                 state.operands))
      return failure();
  }
  addSegmentSizes(FieldKind::Operand, operands.getSizes());
  return success();
}

ParseResult OpParser::resolveResults() {
  bool isComplete = true;
  for (auto [field, types] :
       llvm::zip(definition.fields(FieldKind::Result), resultTypes.lists)) {
    if (types.empty() && field.arity == Arity::Single) {
      FailureOr<Type> type = deduceType(field);
      if (failed(type))
        return failure();
      if (*type)
        types.push_back(*type);
      isComplete &= bool(*type);
    }
    state.addTypes(types);
  }
  addSegmentSizes(FieldKind::Result, resultTypes.getSizes());
  if (isComplete || !definition.inferReturnTypes)
    return success();

  state.name.populateDefaultAttrs(state.attributes);
  FailureOr<SmallVector<Type>> inferred = definition.inferReturnTypes(
      state.location, ValueRange(state.operands).getTypes(),
      state.attributes.getDictionary(parser.getContext()));
  if (succeeded(inferred))
    state.types.assign(*inferred);
  return LogicalResult(inferred);
}

ParseResult OpParser::finish() {
  if (std::optional<NamedAttribute> twice = state.attributes.findDuplicate())
    return parser.emitError(parser.getNameLoc(), "attribute '")
           << twice->getName().getValue() << "' is given twice";

  SmallVector<int32_t> operandSizes, resultSizes;
  if (failed(operands.distribute(definition, FieldKind::Operand, operandSizes)))
    return parser.emitError(parser.getNameLoc(), "wrong number of operands");
  operandSizes = operands.getSizes();
  if (failed(operandTypes.distribute(definition, FieldKind::Operand,
                                     operandSizes)))
    return parser.emitError(parser.getNameLoc(),
                            "expected one type for each operand");
  if (failed(
          resultTypes.distribute(definition, FieldKind::Result, resultSizes)))
    return parser.emitError(parser.getNameLoc(),
                            "wrong number of result types");

  for (auto [field, list] :
       llvm::zip(definition.fields(FieldKind::Region), regions.lists))
    if (list.empty() && field.arity == Arity::Single && !regions.hasAll)
      list.push_back(std::make_unique<Region>());
  for (auto &list : regions.lists)
    state.addRegions(list);
  for (auto &list : successors.lists)
    state.addSuccessors(list);
  return failure(resolveOperands() || resolveResults());
}

ParseResult lathe::parseOp(const OpDefinition &definition, OpAsmParser &parser,
                           OperationState &state) {
  if (!definition.format)
    return parser.emitError(parser.getNameLoc(),
                            "has no assembly_format: write it in the generic "
                            "form, with its name in quotes");
  OpParser opParser(parser, definition, state);
  return failure(opParser.parse(*definition.format) || opParser.finish());
}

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
