//===- FormatParser.cpp - Parsing by an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "engine/dialect/OpModel.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionImplementation.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

namespace {
/// What has been parsed for the fields of one kind: for each of them, or for
/// all at once.
template <typename T>
struct Parsed {
  explicit Parsed(size_t numFields) : lists(numFields + 1) {}

  SmallVector<T, 2> &operator[](int index) {
    hasAll |= index == FieldRef::all;
    return index == FieldRef::all ? lists.back() : lists[index];
  }

  /// Hands what was parsed all at once to the fields.
  LogicalResult distribute(const OpDefinition &definition, FieldKind kind,
                           SmallVectorImpl<int32_t> &sizes) {
    if (!hasAll)
      return success();
    SmallVector<T, 2> &all = lists.back();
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
    for (const SmallVector<T, 2> &list : ArrayRef(lists).drop_back())
      sizes.push_back(list.size());
    return sizes;
  }

  SmallVector<SmallVector<T, 2>, 4> lists;
  bool hasAll = false;
};

/// Parses an op, a type or an attribute by its format. A method with an
/// `OptionalParseResult` returns nothing, and has consumed nothing, if what it
/// parses is not there.
class FormatParser {
public:
  FormatParser(AsmParser &parser, const Definition &definition,
               OperationState *state = nullptr)
      : values(definition.attributes().size()), parser(parser),
        definition(definition), state(state) {}

  ParseResult parse(ArrayRef<FormatElement> elements);

  /// Moves what was parsed for an op into the state.
  ParseResult finish();

  Attribute getValueOrDefault(FieldRef ref) {
    return values[ref.index] ? values[ref.index] : definition[ref].defaultValue;
  }

  /// What has been parsed for each attribute, or null.
  SmallVector<Attribute> values;

private:
  OptionalParseResult tryParse(const FormatElement &element, bool mayBeAbsent);
  OptionalParseResult tryParseGroup(const FormatElement &group);
  ParseResult parseAnyOrder(const FormatElement &element);
  ParseResult parseCustom(const FormatElement &custom);

  /// These are for what only an op has.
  OptionalParseResult parseDirective(const FormatElement &element);
  void take(const FormatElement &argument, const Datum &entry,
            CustomParser &reader);
  OptionalParseResult parseVariable(FieldRef ref);
  OptionalParseResult parseTypes(FieldRef ref);
  ParseResult parseSignature();
  ParseResult parsePropDict();
  bool deduce(FieldRef ref, size_t count);
  void orderRegions();
  ParseResult resolveOperands();
  ParseResult resolveResults();
  void addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes);

  OpAsmParser &opParser() { return static_cast<OpAsmParser &>(parser); }
  auto &ofOp() { return static_cast<const OpDefinition &>(definition); }
  unsigned count(FieldKind kind) { return definition.fields(kind).size(); }

  /// Parses one item, or if the field is variadic any number with commas.
  template <typename List, typename ParseOne>
  OptionalParseResult parseItems(FieldRef ref, List &list, ParseOne parseOne) {
    bool isVariadic =
        ref.index == FieldRef::all || definition[ref].arity == Arity::Variadic;
    return parseList(parser, isVariadic, "another item", list, parseOne);
  }

  TypeList &typesOf(FieldRef ref) {
    return (ref.kind == FieldKind::Operand ? operandTypes
                                           : resultTypes)[ref.index];
  }
  InFlightDiagnostic emitError(const Twine &message) {
    return parser.emitError(parser.getNameLoc(), message);
  }

  AsmParser &parser;
  const Definition &definition;
  /// Null for a type or an attribute.
  OperationState *state;
  Parsed<OpAsmParser::UnresolvedOperand> operands{count(FieldKind::Operand)};
  Parsed<Type> operandTypes{count(FieldKind::Operand)};
  Parsed<Type> resultTypes{count(FieldKind::Result)};
  /// The state owns them, so that MLIR cleans them up after an error.
  Parsed<Region *> regions{count(FieldKind::Region)};
  Parsed<Block *> successors{count(FieldKind::Successor)};
  /// The entry arguments that the header declares, by the region's field.
  llvm::SmallDenseMap<int, SmallVector<OpAsmParser::Argument, 0>, 2> declared;
};
} // namespace

ParseResult FormatParser::parse(ArrayRef<FormatElement> elements) {
  for (const FormatElement &element : elements) {
    OptionalParseResult result = tryParse(element, /*mayBeAbsent=*/false);
    if (!result.has_value() && !element.expected.empty())
      return parser.emitError(parser.getCurrentLocation(), element.expected);
    if (result.has_value() && failed(*result))
      return failure();
  }
  return success();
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
    values[group.field.index] = UnitAttr::get(parser.getContext());
  return success();
}

ParseResult FormatParser::parseAnyOrder(const FormatElement &element) {
  SmallVector<const FormatElement *> unseen(
      llvm::make_pointer_range(element.children));
  bool isAfterComma = false;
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
    if (!element.text.empty() &&
        !(isAfterComma = succeeded(parser.parseOptionalComma())))
      break;
  }
  if (isAfterComma)
    return parser.emitError(parser.getCurrentLocation(), element.expected);
  for (const FormatElement *group : unseen)
    if (!group->expected.empty())
      return parser.emitError(parser.getCurrentLocation(), group->expected);
  return success();
}

ParseResult FormatParser::parseCustom(const FormatElement &custom) {
  Datum::List references;
  for (const FormatElement &earlier : custom.others)
    references.push_back(earlier.kind == Kind::Types
                             ? Datum(typesOf(earlier.field))
                             : getValueOrDefault(earlier.field));

  // The hook gets a list of what was read, or None after a syntax error.
  CustomParser reader{parser, state};
  bool hasFailed = false;
  auto serve = [&](const Datum &request) -> Datum {
    if (hasFailed)
      return {};
    FailureOr<Datum> found =
        reader.read(request[0].as<std::string>(), request.items().drop_front());
    hasFailed = failed(found);
    return hasFailed ? Datum() : Datum::List{*found};
  };
  Datum answer = definition.origin->ask(
      "parse " + custom.text,
      parser.getEncodedSourceLoc(parser.getCurrentLocation()), {references},
      serve);
  if (hasFailed || answer.isNone())
    return failure();

  for (auto [child, entry] : llvm::zip_equal(custom.children, answer.items())) {
    if (child.field.kind == FieldKind::Attribute)
      values[child.field.index] = entry.as<Attribute>();
    else
      take(child, entry, reader);
  }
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
    return result.has_value() ? *result : parse(element.others);
  }
  case Kind::AnyOrder:
    return parseAnyOrder(element);
  case Kind::Times:
    return parser.parseXInDimensionList();
  case Kind::Custom:
    return parseCustom(element);
  default:
    if (element.field.kind != FieldKind::Attribute)
      return parseDirective(element);
    return parseAttribute(definition[element.field], mayBeAbsent, parser,
                          values[element.field.index]);
  }
}

TypeOrAttr lathe::parseParameters(const ParametricDefinition &definition,
                                  AsmParser &parser, const char *end,
                                  Type type) {
  SMLoc loc = parser.getCurrentLocation();
  FormatParser parameters(parser, definition);
  if (parameters.parse(*definition.format))
    return {};
  SmallVector<Attribute> &values = parameters.values;
  for (int index : llvm::seq(values.size()))
    values[index] = parameters.getValueOrDefault({FieldKind::Attribute, index});
  if (definition.hasTrait("Text") && !(values[0] = parseText(parser, end)))
    return {};
  if (type && definition.hasTrait("TypedAttr"))
    values.back() = TypeAttr::get(type);
  auto fault = definition.check(values, parser.getEncodedSourceLoc(loc));
  if (failed(fault))
    return {};
  if (fault->empty())
    return definition.getUnchecked(values);
  parser.emitError(loc, *fault);
  return {};
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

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
  if (StringAttr terminator = definition.implicitTerminator) {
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
  if (region->empty() && definition.hasTrait("ImpliesBlock"))
    region->emplaceBlock();
  if (region->empty() && definition.hasTrait("FunctionOpInterface"))
    return parser.emitError(loc, "expected non-empty function body");
  return success();
}

OptionalParseResult FormatParser::parseDirective(const FormatElement &element) {
  switch (element.kind) {
  case Kind::Variable:
    return parseVariable(element.field);
  case Kind::Types:
    return parseTypes(element.field);
  case Kind::AttrDict:
    return element.text.empty()
               ? parser.parseOptionalAttrDict(state->attributes)
               : parser.parseOptionalAttrDictWithKeyword(state->attributes);
  case Kind::PropDict:
    return parsePropDict();
  case Kind::Signature:
    return parseSignature();
  case Kind::Arguments:
    return opParser().parseArgumentList(declared[element.field.index],
                                        AsmParser::Delimiter::None,
                                        /*allowType=*/true);
  default:
    FunctionType type;
    if (parser.parseType(type))
      return failure();
    llvm::append_range(typesOf(element.children[0].field), type.getInputs());
    llvm::append_range(typesOf(element.children[1].field), type.getResults());
    return success();
  }
}

OptionalParseResult FormatParser::parseVariable(FieldRef ref) {
  if (ref.kind == FieldKind::Operand)
    return parseItems(ref, operands[ref.index], [&](auto &operand) {
      return opParser().parseOptionalOperand(operand);
    });
  if (ref.kind == FieldKind::Successor)
    return parseItems(ref, successors[ref.index], [&](Block *&block) {
      return opParser().parseOptionalSuccessor(block);
    });
  return parseItems(ref, regions[ref.index], [&](Region *&region) {
    return parseOptionalRegion(opParser(), *state, declared[ref.index], region);
  });
}

OptionalParseResult FormatParser::parseTypes(FieldRef ref) {
  const ParametricDefinition *known =
      ref.index == FieldRef::all ? nullptr : definition[ref].parametric;
  return parseItems(ref, typesOf(ref), [&](Type &type) -> OptionalParseResult {
    if (!known || *parser.getCurrentLocation().getPointer() != '<')
      return parser.parseOptionalType(type);
    // ODS leaves out the name of a type whose class is known.
    type = dyn_cast_if_present<Type>(parseParameters(*known, parser));
    return success(bool(type));
  });
}

ParseResult FormatParser::parseSignature() {
  (void)mlir::impl::parseOptionalVisibilityKeyword(opParser(),
                                                   state->attributes);
  StringAttr name;
  SmallVector<OpAsmParser::Argument, 0> &arguments = declared[0];
  SmallVector<Type> results;
  SmallVector<DictionaryAttr> resultAttrs;
  bool hasEllipsis = false;
  if (parser.parseSymbolName(name, "sym_name", state->attributes) ||
      function_interface_impl::parseFunctionSignatureWithArguments(
          opParser(), /*allowVariadic=*/false, arguments, hasEllipsis, results,
          resultAttrs))
    return failure();

  Builder &builder = parser.getBuilder();
  auto inputs = llvm::map_to_vector(
      arguments, [](const auto &argument) { return argument.type; });
  state->addAttribute("function_type",
                      TypeAttr::get(builder.getFunctionType(inputs, results)));
  call_interface_impl::addArgAndResultAttrs(
      builder, *state, arguments, resultAttrs,
      builder.getStringAttr("arg_attrs"), builder.getStringAttr("res_attrs"));
  return success();
}

ParseResult FormatParser::parsePropDict() {
  SMLoc loc = parser.getCurrentLocation();
  if (failed(parser.parseOptionalLess()))
    return success();
  Attribute properties;
  if (parser.parseAttribute(properties) || parser.parseGreater() ||
      failed(checkProperties(ofOp(), properties,
                             [&] { return parser.emitError(loc); })))
    return failure();
  state->addAttributes(cast<DictionaryAttr>(properties).getValue());
  return success();
}

void FormatParser::take(const FormatElement &argument, const Datum &entry,
                        CustomParser &reader) {
  FieldRef ref = argument.field;
  if (argument.kind == Kind::Types)
    return typesOf(ref).append(entry.asListOf<Type>());
  for (int64_t index : entry.asListOf<int64_t>()) {
    if (ref.kind == FieldKind::Operand)
      operands[ref.index].push_back(reader.names[index].ssaName);
    else if (ref.kind == FieldKind::Region)
      regions[ref.index].push_back(reader.regions[index]);
    else
      successors[ref.index].push_back(reader.blocks[index]);
  }
}

/// Gives `ref` the types that the text has left out, if it can.
bool FormatParser::deduce(FieldRef ref, size_t count) {
  auto known = [&](FieldRef other) -> std::optional<TypeList> {
    const Field &field = definition[other];
    if (other.kind == FieldKind::Attribute) {
      Attribute attr = state->attributes.get(field.name);
      attr = attr ? attr : field.defaultValue;
      return attr ? TypeList{getInnerType(attr)} : TypeList();
    }
    // A list of results that has no types is empty, unless it is to be deduced.
    bool isEmpty = other.kind == FieldKind::Operand
                       ? operands[other.index].empty()
                       : field.arity != Arity::Single;
    if (typesOf(other).empty() && !isEmpty)
      return std::nullopt;
    return typesOf(other);
  };
  auto types = deduceTypes(ofOp(), ref, count, known, state->location);
  if (types)
    typesOf(ref) = *types;
  return types.has_value();
}

void FormatParser::addSegmentSizes(FieldKind kind, ArrayRef<int32_t> sizes) {
  if (StringAttr name = ofOp().segmentNames[unsigned(kind)])
    state->attributes.set(name,
                          parser.getBuilder().getDenseI32ArrayAttr(sizes));
}

ParseResult FormatParser::resolveOperands() {
  for (int index : llvm::seq(count(FieldKind::Operand))) {
    FieldRef ref{FieldKind::Operand, index};
    if (typesOf(ref).empty() && !operands[index].empty() &&
        !deduce(ref, operands[index].size()))
      return emitError(definition[ref].undeduced);
    if (opParser().resolveOperands(operands[index], typesOf(ref),
                                   parser.getNameLoc(), state->operands))
      return failure();
  }
  addSegmentSizes(FieldKind::Operand, operands.getSizes());
  return success();
}

ParseResult FormatParser::resolveResults() {
  for (int index : llvm::seq(count(FieldKind::Result))) {
    FieldRef ref{FieldKind::Result, index};
    const Field &field = definition[ref];
    bool isSingle = field.arity == Arity::Single;
    if (typesOf(ref).empty() && field.arity != Arity::Optional &&
        !deduce(ref, isSingle) && isSingle)
      return definition.origin->has("infer_return_types")
                 ? inferFromDefinition(ofOp(), *state)
                 : emitError(field.undeduced);
    state->addTypes(typesOf(ref));
  }
  addSegmentSizes(FieldKind::Result, resultTypes.getSizes());
  return success();
}

/// Puts the regions of the state in the order of their fields.
void FormatParser::orderRegions() {
  for (auto [field, list] :
       llvm::zip(definition.fields(FieldKind::Region), regions.lists))
    if (list.empty() && field.arity == Arity::Single && !regions.hasAll)
      list.push_back(state->addRegion());
  auto *next = state->regions.begin();
  for (auto &list : regions.lists)
    for (Region *region : list)
      std::iter_swap(next++, llvm::find_if(state->regions, [&](auto &owner) {
                       return owner.get() == region;
                     }));
}

ParseResult FormatParser::finish() {
  for (auto [field, value] : llvm::zip(definition.attributes(), values))
    if (value)
      state->addAttribute(field.name, value);
  if (std::optional<NamedAttribute> twice = state->attributes.findDuplicate())
    return emitError("attribute '")
           << twice->getName().getValue() << "' is given twice";

  SmallVector<int32_t> sizes, resultSizes;
  if (failed(operands.distribute(ofOp(), FieldKind::Operand, sizes)))
    return emitError("wrong number of operands");
  sizes = operands.getSizes();
  if (failed(operandTypes.distribute(ofOp(), FieldKind::Operand, sizes)))
    return emitError("expected one type for each operand");
  if (failed(resultTypes.distribute(ofOp(), FieldKind::Result, resultSizes)))
    return emitError("wrong number of result types");

  orderRegions();
  for (auto &list : successors.lists)
    state->addSuccessors(list);
  return failure(resolveOperands() || resolveResults());
}

ParseResult lathe::parseOp(const OpDefinition &definition, OpAsmParser &parser,
                           OperationState &state) {
  if (!definition.format)
    return parser.emitError(parser.getNameLoc(),
                            "has no assembly_format: write it in the generic "
                            "form, with its name in quotes");
  FormatParser fields(parser, definition, &state);
  return failure(fields.parse(*definition.format) || fields.finish());
}
