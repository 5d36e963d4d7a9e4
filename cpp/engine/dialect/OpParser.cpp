//===- OpParser.cpp - Parsing an op by its assembly format ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/FormatParser.h"
#include "engine/dialect/OpInference.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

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
      parseAttribute(definition[ref], mayBeAbsent, attr);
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
  return inferFromDefinition(definition, state);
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
