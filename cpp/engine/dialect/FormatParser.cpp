//===- FormatParser.cpp - Parsing by an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "engine/dialect/OpInference.h"
#include "engine/dialect/OpModel.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionImplementation.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

namespace {
/// Parses the literals, the groups and the attributes of a format. A method
/// that returns an `OptionalParseResult` returns nothing, and has consumed
/// nothing, if what it parses is not there.
class FormatParser {
public:
  explicit FormatParser(AsmParser &parser) : parser(parser) {}
  virtual ~FormatParser() = default;

  ParseResult parse(ArrayRef<FormatElement> elements);

protected:
  /// For custom directives, and for what only an op has.
  virtual OptionalParseResult parseDirective(const FormatElement &element) = 0;
  /// Returns null if the reference is to all the fields of a kind.
  virtual const Field *getField(FieldRef ref) = 0;
  /// Returns what has been parsed for an attribute, or null.
  virtual Attribute getAttribute(FieldRef ref) = 0;
  virtual void setAttribute(FieldRef ref, Attribute attr) = 0;

  Attribute getAttributeOrDefault(FieldRef ref) {
    Attribute attr = getAttribute(ref);
    return attr ? attr : getField(ref)->defaultValue;
  }

  AsmParser &parser;

private:
  OptionalParseResult tryParse(const FormatElement &element, bool mayBeAbsent);
  OptionalParseResult tryParseGroup(const FormatElement &group);
  ParseResult parseAnyOrder(ArrayRef<FormatElement> groups);
  ParseResult parseStruct(ArrayRef<FormatElement> members);
  ParseResult onAbsent(const FormatElement &element);
};
} // namespace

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
                                  AsmParser &parser, const char *end,
                                  Type type) {
  SMLoc loc = parser.getCurrentLocation();
  ParameterParser parameterParser(parser, definition);
  if (parameterParser.parse(definition.format))
    return {};
  SmallVector<Attribute> values = parameterParser.takeValues();
  if (definition.hasTrait("Text") && !(values[0] = parseText(parser, end)))
    return {};
  if (type && definition.hasTrait("TypedAttr"))
    values.back() = TypeAttr::get(type);
  Verdict verdict = definition.check(values, parser.getEncodedSourceLoc(loc));
  if (failed(verdict))
    return {};
  if (verdict->empty())
    return definition.getUnchecked(values);
  parser.emitError(loc, *verdict);
  return {};
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

namespace {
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

  Attribute getAttribute(FieldRef ref) override {
    return state.attributes.get(definition[ref].name);
  }

  void setAttribute(FieldRef ref, Attribute attr) override {
    state.addAttribute(definition[ref].name, attr);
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

  OptionalParseResult parseDirective(const FormatElement &element) override;
  OptionalParseResult parseVariable(FieldRef ref);
  OptionalParseResult parseTypes(FieldRef ref);
  ParseResult parseSignature();
  ParseResult parsePropDict();
  ParseResult parseCustom(const FormatElement &custom);
  std::optional<TypeList> getKnownTypes(FieldRef ref);
  FailureOr<std::optional<TypeList>> deduce(FieldRef ref,
                                            std::optional<size_t> count);
  ParseResult emitUndeduced(FieldRef ref);
  void orderRegions();
  ParseResult resolveOperands();
  ParseResult resolveResults();
  void addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes);

  OpAsmParser &opParser;
  const OpDefinition &definition;
  OperationState &state;
  Parsed<OpAsmParser::UnresolvedOperand> operands;
  Parsed<Type> operandTypes, resultTypes;
  /// The state owns them, so that MLIR cleans them up after an error.
  Parsed<Region *> regions;
  Parsed<Block *> successors;
  /// The entry arguments that the header declares, by the region's field.
  llvm::SmallDenseMap<unsigned, SmallVector<OpAsmParser::Argument, 0>, 2>
      declared;
};
} // namespace

OptionalParseResult
lathe::parseOptionalRegion(OpAsmParser &parser, OperationState &state,
                           ArrayRef<OpAsmParser::Argument> arguments,
                           Region *&region) {
  SMLoc loc = parser.getCurrentLocation();
  region = state.addRegion();
  OptionalParseResult result = parser.parseOptionalRegion(*region, arguments);
  if (!result.has_value())
    state.regions.pop_back();
  if (!result.has_value() || failed(*result))
    return result;

  const OpDefinition &definition = *lookupDefinition(state.name);
  if (StringAttr terminator = definition.getImplicitTerminator()) {
    if (!RegisteredOperationName::lookup(terminator, state.getContext()))
      return parser.emitError(loc, "its terminator '")
             << terminator.getValue() << "' is not loaded";
    mlir::impl::ensureRegionTerminator(
        *region, parser.getBuilder(), state.location,
        [&](OpBuilder &, Location location) {
          return Operation::create(
              OperationState(location, terminator.getValue()));
        });
  }
  if (region->empty() && impliesBlock(definition))
    region->emplaceBlock();
  if (region->empty() && definition.hasTrait("FunctionOpInterface"))
    return parser.emitError(loc, "expected non-empty function body");
  return success();
}

OptionalParseResult OpParser::parseDirective(const FormatElement &element) {
  switch (element.kind) {
  case Kind::Variable:
    return parseVariable(element.field);
  case Kind::Types:
    return parseTypes(element.field);
  case Kind::AttrDict:
    return element.text.empty()
               ? parser.parseOptionalAttrDict(state.attributes)
               : parser.parseOptionalAttrDictWithKeyword(state.attributes);
  case Kind::PropDict:
    return parsePropDict();
  case Kind::Signature:
    return parseSignature();
  case Kind::Arguments:
    return opParser.parseArgumentList(declared[element.field.index],
                                      AsmParser::Delimiter::None,
                                      /*allowType=*/true);
  case Kind::Custom:
    return parseCustom(element);
  default:
    break;
  }
  FunctionType type;
  if (parser.parseType(type))
    return failure();
  llvm::append_range(typesOf(element.children[0].field), type.getInputs());
  llvm::append_range(typesOf(element.children[1].field), type.getResults());
  return success();
}

OptionalParseResult OpParser::parseVariable(FieldRef ref) {
  if (ref.kind == FieldKind::Operand)
    return parseList(ref, operands[ref.index], [&](auto &operand) {
      return opParser.parseOptionalOperand(operand);
    });
  if (ref.kind == FieldKind::Successor)
    return parseList(ref, successors[ref.index], [&](Block *&block) {
      return opParser.parseOptionalSuccessor(block);
    });
  ArrayRef<OpAsmParser::Argument> arguments;
  if (getField(ref) && declared.contains(ref.index))
    arguments = declared[ref.index];
  return parseList(ref, regions[ref.index], [&](Region *&region) {
    return parseOptionalRegion(opParser, state, arguments, region);
  });
}

OptionalParseResult OpParser::parseTypes(FieldRef ref) {
  const Field *field = getField(ref);
  return parseList(ref, typesOf(ref), [&](Type &type) -> OptionalParseResult {
    if (!field || !field->parametric ||
        *parser.getCurrentLocation().getPointer() != '<')
      return parser.parseOptionalType(type);
    // ODS leaves out the name of a type whose class is known.
    type =
        dyn_cast_if_present<Type>(parseParameters(*field->parametric, parser));
    return success(bool(type));
  });
}

ParseResult OpParser::parseSignature() {
  (void)mlir::impl::parseOptionalVisibilityKeyword(opParser, state.attributes);
  StringAttr name;
  SmallVector<OpAsmParser::Argument, 0> &arguments = declared[0];
  SmallVector<Type> results;
  SmallVector<DictionaryAttr> resultAttrs;
  bool isVariadic = false;
  if (parser.parseSymbolName(name, "sym_name", state.attributes) ||
      function_interface_impl::parseFunctionSignatureWithArguments(
          opParser, /*allowVariadic=*/false, arguments, isVariadic, results,
          resultAttrs))
    return failure();

  Builder &builder = parser.getBuilder();
  auto inputs = llvm::map_to_vector(
      arguments, [](const auto &argument) { return argument.type; });
  state.addAttribute("function_type",
                     TypeAttr::get(builder.getFunctionType(inputs, results)));
  call_interface_impl::addArgAndResultAttrs(
      builder, state, arguments, resultAttrs,
      builder.getStringAttr("arg_attrs"), builder.getStringAttr("res_attrs"));
  return success();
}

ParseResult OpParser::parsePropDict() {
  SMLoc loc = parser.getCurrentLocation();
  if (failed(parser.parseOptionalLess()))
    return success();
  Attribute properties;
  if (parser.parseAttribute(properties) || parser.parseGreater() ||
      failed(checkProperties(definition, properties,
                             [&] { return parser.emitError(loc); })))
    return failure();
  state.addAttributes(cast<DictionaryAttr>(properties).getValue());
  return success();
}

ParseResult OpParser::parseCustom(const FormatElement &custom) {
  Datum::List references;
  for (const FormatElement &child : custom.children) {
    if (child.kind != Kind::Reference)
      continue;
    FieldRef ref = child.children[0].field;
    references.push_back(ref.kind == FieldKind::Attribute
                             ? Datum{getAttributeOrDefault(ref)}
                             : Datum::listOf(typesOf(ref)));
  }
  CustomParser hook(opParser, state);
  FailureOr<Datum> answer = hook.run(*definition.origin, custom, references);
  if (failed(answer))
    return failure();

  ArrayRef<Datum> entries = answer->items();
  for (const FormatElement &child : custom.children) {
    if (child.kind == Kind::Reference)
      continue;
    const Datum &entry = entries.consume_front();
    FieldRef ref = child.field;
    if (child.kind == Kind::Types) {
      typesOf(ref).append(entry.asListOf<Type>());
      continue;
    }
    if (auto attr = entry.as<Attribute>())
      setAttribute(ref, attr);
    for (int64_t index : entry.asListOf<int64_t>()) {
      if (ref.kind == FieldKind::Operand)
        operands[ref.index].push_back(hook.names[index].ssaName);
      else if (ref.kind == FieldKind::Region)
        regions[ref.index].push_back(hook.regions[index]);
      else
        successors[ref.index].push_back(hook.blocks[index]);
    }
  }
  return success();
}

std::optional<TypeList> OpParser::getKnownTypes(FieldRef ref) {
  if (ref.kind == FieldKind::Attribute) {
    Attribute attr = getAttributeOrDefault(ref);
    return attr ? TypeList{getInnerType(attr)} : TypeList();
  }
  // A list of results that has no types is empty, unless it is to be deduced.
  bool isEmpty = ref.kind == FieldKind::Operand
                     ? operands[ref.index].empty()
                     : definition[ref].arity != Arity::Single;
  if (typesOf(ref).empty() && !isEmpty)
    return std::nullopt;
  return TypeList(ArrayRef(typesOf(ref)));
}

FailureOr<std::optional<TypeList>>
OpParser::deduce(FieldRef ref, std::optional<size_t> count) {
  return deduceTypes(
      definition, ref, count,
      [&](FieldRef other) { return getKnownTypes(other); }, state.location);
}

ParseResult OpParser::emitUndeduced(FieldRef ref) {
  auto nameOf = [&](FieldRef field) {
    return definition[field].name.getValue();
  };
  InFlightDiagnostic error = parser.emitError(parser.getNameLoc());
  for (ArrayRef<FieldRef> group : definition.sameTypes)
    for (FieldRef peer : group)
      if (peer.kind == FieldKind::Attribute && llvm::is_contained(group, ref))
        return error << "cannot take the type of '" << nameOf(ref) << "' from '"
                     << nameOf(peer) << "', which has none";
  error << "cannot deduce the type of '" << nameOf(ref) << "'";
  for (const TypeRelation &relation : definition.relations)
    if (relation.target == ref)
      return error << ": '" << nameOf(relation.source) << "' must be "
                   << definition[relation.source].summary;
  return error;
}

void OpParser::addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes) {
  StringRef name = definition.getSegmentAttrName(kind);
  if (!name.empty())
    state.attributes.set(name, parser.getBuilder().getDenseI32ArrayAttr(sizes));
}

ParseResult OpParser::resolveOperands() {
  for (unsigned index : llvm::seq(count(FieldKind::Operand))) {
    FieldRef ref{FieldKind::Operand, index};
    if (typesOf(ref).empty() && !operands[index].empty()) {
      auto types = deduce(ref, operands[index].size());
      if (failed(types))
        return failure();
      if (!*types)
        return emitUndeduced(ref);
      typesOf(ref).append(**types);
    }
    if (opParser.resolveOperands(operands[index], typesOf(ref),
                                 parser.getNameLoc(), state.operands))
      return failure();
  }
  addSegmentSizes(FieldKind::Operand, operands.getSizes());
  return success();
}

ParseResult OpParser::resolveResults() {
  for (unsigned index : llvm::seq(count(FieldKind::Result))) {
    FieldRef ref{FieldKind::Result, index};
    const Field &field = definition[ref];
    if (typesOf(ref).empty() && field.arity != Arity::Optional) {
      auto types = deduce(ref, field.getFixedCount());
      if (failed(types))
        return failure();
      if (*types)
        typesOf(ref).append(**types);
      else if (field.arity == Arity::Single)
        return definition.origin->has("infer_return_types")
                   ? ParseResult(inferFromDefinition(definition, state))
                   : emitUndeduced(ref);
    }
    state.addTypes(typesOf(ref));
  }
  addSegmentSizes(FieldKind::Result, resultTypes.getSizes());
  return success();
}

/// Puts the regions of the state in the order of their fields.
void OpParser::orderRegions() {
  for (auto [field, list] :
       llvm::zip(definition.fields(FieldKind::Region), regions.lists))
    if (list.empty() && field.arity == Arity::Single && !regions.hasAll)
      list.push_back(state.addRegion());
  auto *next = state.regions.begin();
  for (auto &list : regions.lists)
    for (Region *region : list)
      std::iter_swap(next++, llvm::find_if(state.regions, [&](auto &owner) {
                       return owner.get() == region;
                     }));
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

  orderRegions();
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
