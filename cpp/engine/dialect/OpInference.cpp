//===- OpInference.cpp - The types that a definition determines -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpInference.h"

#include "engine/dialect/OpModel.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace lathe;

FailureOr<TypeList> lathe::applyRelation(const OpDefinition &definition,
                                         const TypeRelation &relation,
                                         TypeRange source, Location loc) {
  if (relation.transform.empty())
    return TypeList(source);
  if (relation.transform == "element_type")
    return llvm::map_to_vector<2>(
        source, [](Type type) { return getElementTypeOrSelf(type); });
  FailureOr<Datum> answer =
      definition.origin->ask(relation.transform, loc, Datum::listOf(source));
  if (failed(answer))
    return failure();
  return TypeList(answer->asListOf<Type>());
}

/// Returns the one type that all values of `ref` must have, or null.
static Type getRequiredType(const OpDefinition &definition, FieldRef ref,
                            KnownTypes known) {
  if (Type type = definition[ref].exactType)
    return type;
  for (ArrayRef<FieldRef> group : definition.sameTypes) {
    if (!llvm::is_contained(group, ref))
      continue;
    for (FieldRef peer : group) {
      const Field &field = definition[peer];
      if (std::optional<TypeList> types = known(peer);
          types && !types->empty() && types->front())
        return types->front();
      if (field.exactType && field.arity == Arity::Single &&
          peer.kind != FieldKind::Attribute)
        return field.exactType;
    }
  }
  return {};
}

FailureOr<std::optional<TypeList>>
lathe::deduceTypes(const OpDefinition &definition, FieldRef ref,
                   std::optional<size_t> count, KnownTypes known,
                   Location loc) {
  if (Type type = count ? getRequiredType(definition, ref, known) : Type())
    return std::optional(TypeList(*count, type));

  for (const TypeRelation &relation : definition.relations) {
    if (!(relation.target == ref))
      continue;
    const Field &field = definition[relation.source];
    std::optional<TypeList> source = known(relation.source);
    if (!source && field.arity == Arity::Single &&
        relation.source.kind != FieldKind::Attribute)
      source = {getRequiredType(definition, relation.source, known)};
    // A hook may rely on its argument being what the field declares.
    if (!source || (source->empty() && field.arity != Arity::Variadic) ||
        llvm::any_of(*source, [&](Type type) {
          return !type || (relation.source.kind != FieldKind::Attribute &&
                           !field.constraint(type));
        }))
      continue;
    FailureOr<TypeList> types =
        applyRelation(definition, relation, *source, loc);
    if (failed(types))
      return failure();
    return std::optional(*types);
  }
  return std::optional<TypeList>();
}

FailureOr<TypeList> lathe::askForResultTypes(const OpDefinition &definition,
                                             Operation *op) {
  FailureOr<Datum> answer =
      definition.origin->ask("infer_return_types", op->getLoc(),
                             {Datum::listOf(op->getOperandTypes()),
                              {Attribute(op->getAttrDictionary())}});
  if (failed(answer))
    return failure();
  return TypeList(answer->asListOf<Type>());
}

bool lathe::areCompatibleResults(const OpDefinition &definition, Location loc,
                                 TypeRange inferred, TypeRange actual) {
  StringRef hook = "is_compatible_return_types";
  if (!definition.origin->has(hook))
    return inferred == actual;
  return definition.origin->allows(
      hook, loc, {Datum::listOf(inferred), Datum::listOf(actual)});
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
    if (failed(verifyInputs(definition, *draft)))
      return failure();
    FailureOr<TypeList> inferred = askForResultTypes(definition, *draft);
    if (succeeded(inferred))
      state.types.assign(*inferred);
    return inferred;
  }

  auto known = [&](FieldRef ref) -> std::optional<TypeList> {
    if (ref.kind == FieldKind::Result)
      return std::nullopt;
    return definition.getTypes(*draft, ref);
  };
  TypeList all;
  for (auto [index, result] :
       llvm::enumerate(definition.fields(FieldKind::Result))) {
    FailureOr<std::optional<TypeList>> types =
        deduceTypes(definition, {FieldKind::Result, unsigned(index)},
                    result.getFixedCount(), known, state.location);
    if (failed(types) || !*types)
      return failure();
    all.append(**types);
  }
  state.types.assign(all);
  return success();
}
