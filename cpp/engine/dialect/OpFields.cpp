//===- OpFields.cpp - Checking an op's fields, and deducing their types ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpModel.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;

/// Returns the types of a relation's target, or nothing if a hook broke.
static std::optional<TypeList> applyRelation(const OpDefinition &definition,
                                             const TypeRelation &relation,
                                             const TypeList &source,
                                             Location loc) {
  if (relation.transform.empty())
    return source;
  if (relation.transform == "element_type")
    return llvm::map_to_vector<2>(
        source, [](Type type) { return getElementTypeOrSelf(type); });
  Datum types = definition.origin->ask(relation.transform, loc, {source});
  return types.isNone() ? std::nullopt : std::optional(types.asListOf<Type>());
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

static LogicalResult verifyAttributes(Operation *op) {
  for (auto [field, attr] :
       llvm::zip(definitionOf(op).attributes(), propertiesOf(op))) {
    if (!attr && field.arity != Arity::Optional)
      return op->emitOpError("requires attribute '")
             << field.name.getValue() << "'";
    if (attr && !field.constraint(attr))
      return op->emitOpError("attribute '")
             << field.name.getValue() << "' must be " << field.summary
             << ", but got " << attr;
  }
  return success();
}

/// Checks the fields of one kind, each by itself.
static LogicalResult verifyKind(Operation *op, FieldKind kind) {
  if (kind == FieldKind::Attribute)
    return verifyAttributes(op);
  const OpDefinition &definition = definitionOf(op);
  SmallVector<int32_t> sizes;
  if (failed(definition.getSizes(op, kind, sizes)))
    return op->emitOpError(llvm::formatv(
        definition.wrongCounts[unsigned(kind)].c_str(), countOf(op, kind)));
  if (kind != FieldKind::Operand && kind != FieldKind::Result)
    return success();

  ValueRange values = valuesOf(op, kind);
  unsigned position = 0;
  for (auto [field, size] : llvm::zip(definition.fields(kind), sizes))
    for (unsigned end = position + size; position < end; ++position)
      if (Type type = values[position].getType(); !field.constraint(type))
        return op->emitOpError(kind == FieldKind::Result ? "result" : "operand")
               << " #" << position << " ('" << field.name.getValue()
               << "') must be " << field.summary << ", but got " << type;
  return success();
}

static LogicalResult verifyGroup(Operation *op, const TypeGroup &group) {
  const OpDefinition &definition = definitionOf(op);
  TypeList types;
  SmallVector<StringRef> names;
  for (FieldRef ref : group.fields) {
    types.append(definition.getTypes(op, ref));
    names.resize(types.size(), definition[ref].name.getValue());
    if (!types.empty() && !types.back())
      return op->emitOpError("attribute '")
             << names.back() << "' must have a type";
  }
  Type *odd = llvm::find_if(types, [&](Type type) { return type != types[0]; });
  if (odd == types.end())
    return success();
  if (group.leniency == "shapes")
    return OpTrait::impl::verifySameOperandsAndResultType(op);
  auto typesOf = [&](FieldRef ref) { return definition.getTypes(op, ref); };
  if (group.leniency == "lists"
          ? llvm::all_equal(llvm::map_to_vector(group.fields, typesOf))
          : definition.origin->ask(group.leniency, op, {types}).as<bool>())
    return success();
  return op->emitOpError("requires the same type for '")
         << names[0] << "' and '" << names[odd - types.begin()] << "', but got "
         << types[0] << " and " << *odd;
}

static LogicalResult verifyRelation(Operation *op,
                                    const TypeRelation &relation) {
  const OpDefinition &definition = definitionOf(op);
  const Field &from = definition[relation.source];
  const Field &to = definition[relation.target];
  TypeList source = definition.getTypes(op, relation.source);
  TypeList actual = definition.getTypes(op, relation.target);
  if ((source.empty() && from.arity == Arity::Optional) ||
      (actual.empty() && to.arity == Arity::Optional))
    return success();
  if (llvm::is_contained(source, Type()))
    return op->emitOpError("attribute '")
           << from.name.getValue() << "' must have a type";
  auto expected = applyRelation(definition, relation, source, op->getLoc());
  if (!expected || *expected == actual)
    return success(expected.has_value());
  return op->emitOpError("requires '")
         << to.name.getValue() << "' to have the types (" << *expected
         << "), to match '" << from.name.getValue() << "', but got (" << actual
         << ")";
}

LogicalResult lathe::verifyFields(Operation *op) {
  const OpDefinition &definition = definitionOf(op);
  for (FieldKind kind :
       {FieldKind::Operand, FieldKind::Attribute, FieldKind::Result,
        FieldKind::Region, FieldKind::Successor})
    if (failed(verifyKind(op, kind)))
      return failure();
  for (FieldRef ref : definition.fieldsFor("one_block"))
    for (Region &region : definition.getRegions(op, ref))
      if (!region.hasOneBlock())
        return op->emitOpError("expects region #")
               << region.getRegionNumber() << " to have one block";
  for (const TypeGroup &group : definition.typeGroups)
    if (failed(verifyGroup(op, group)))
      return failure();
  for (const TypeRelation &relation : definition.relations)
    if (failed(verifyRelation(op, relation)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Deducing
//===----------------------------------------------------------------------===//

/// Returns the one type that all values of `field` must have, or null.
static Type getRequiredType(const Field &field, KnownTypes known) {
  if (field.exactType)
    return field.exactType;
  for (FieldRef peer : field.peers)
    if (auto types = known(peer); types && !types->empty() && types->front())
      return types->front();
  return {};
}

std::optional<TypeList> lathe::deduceTypes(const OpDefinition &definition,
                                           FieldRef ref, size_t count,
                                           KnownTypes known, Location loc) {
  if (Type type = count ? getRequiredType(definition[ref], known) : Type())
    return TypeList(count, type);

  for (const TypeRelation &relation : definition.relations) {
    if (!(relation.target == ref))
      continue;
    const Field &field = definition[relation.source];
    bool isValue = relation.source.kind != FieldKind::Attribute;
    std::optional<TypeList> source = known(relation.source);
    if (!source && isValue && field.arity == Arity::Single)
      source = {getRequiredType(field, known)};
    // A hook may rely on its argument being what the field declares.
    if (source && (!source->empty() || field.arity == Arity::Variadic) &&
        llvm::all_of(*source, [&](Type type) {
          return type && (!isValue || field.constraint(type));
        }))
      return applyRelation(definition, relation, *source, loc);
  }
  return std::nullopt;
}

LogicalResult lathe::inferFromDefinition(const OpDefinition &definition,
                                         OperationState &state) {
  // Fields are found in an op, which also gets the default attributes.
  OwningOpRef<Operation *> draft = Operation::create(
      state.location, state.name, /*resultTypes=*/{}, state.operands,
      NamedAttrList(state.attributes), /*properties=*/nullptr,
      /*successors=*/{}, /*numRegions=*/0);

  if (definition.origin->has("infer_return_types")) {
    // The hook may rely on its arguments being what their fields declare.
    if (failed(verifyKind(*draft, FieldKind::Operand)) ||
        failed(verifyAttributes(*draft)))
      return failure();
    Datum inferred = definition.origin->ask(
        "infer_return_types", state.location, signatureOf(*draft));
    state.types.assign(inferred.asListOf<Type>());
    return failure(inferred.isNone());
  }

  auto known = [&](FieldRef ref) -> std::optional<TypeList> {
    if (ref.kind == FieldKind::Result)
      return std::nullopt;
    return definition.getTypes(*draft, ref);
  };
  state.types.clear();
  for (int index : llvm::seq(definition.fields(FieldKind::Result).size())) {
    FieldRef ref{FieldKind::Result, index};
    size_t count = definition[ref].arity == Arity::Single;
    auto types = deduceTypes(definition, ref, count, known, state.location);
    if (!types)
      return failure();
    state.addTypes(*types);
  }
  return success();
}
