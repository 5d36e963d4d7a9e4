//===- OpVerifier.cpp - Checking an op against its definition -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpInference.h"
#include "engine/dialect/OpModel.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace lathe;

static LogicalResult emitWrongCount(const OpDefinition &definition,
                                    Operation *op, FieldKind kind) {
  InFlightDiagnostic error = op->emitOpError();
  StringRef attrName = definition.getSegmentAttrName(kind);
  if (!attrName.empty())
    error << "requires an '" << attrName << "' array<i32> that shares its "
          << countOf(op, kind) << " " << nounOf(kind) << "s among (";
  else
    error << "requires the " << nounOf(kind) << "s (";
  llvm::interleaveComma(definition.fields(kind), error,
                        [&](const Field &field) {
                          error << field.name.getValue()
                                << (field.arity == Arity::Single     ? ""
                                    : field.arity == Arity::Optional ? "?"
                                                                     : "...");
                        });
  error << ")";
  if (attrName.empty())
    error << ", but has " << countOf(op, kind);
  return error;
}

static LogicalResult verifyPositional(const OpDefinition &definition,
                                      Operation *op, FieldKind kind) {
  SmallVector<int32_t> sizes;
  if (failed(definition.getSizes(op, kind, sizes)))
    return emitWrongCount(definition, op, kind);
  if (kind != FieldKind::Operand && kind != FieldKind::Result)
    return success();

  unsigned position = 0;
  for (auto [field, size] : llvm::zip(definition.fields(kind), sizes)) {
    for (unsigned end = position + size; position < end; ++position) {
      Type type = kind == FieldKind::Operand
                      ? op->getOperand(position).getType()
                      : op->getResult(position).getType();
      if (!field.constraint(type))
        return op->emitOpError() << nounOf(kind) << " #" << position << " ('"
                                 << field.name.getValue() << "') must be "
                                 << field.summary << ", but got " << type;
    }
  }
  return success();
}

static LogicalResult verifyAttribute(const Field &field, Operation *op) {
  Attribute attr = op->getAttr(field.name);
  if (!attr && field.arity != Arity::Optional)
    return op->emitOpError("requires attribute '")
           << field.name.getValue() << "'";
  if (attr && !field.constraint(attr))
    return op->emitOpError("attribute '")
           << field.name.getValue() << "' must be " << field.summary
           << ", but got " << attr;
  return success();
}

/// As `SameOperandsAndResultType` has it: a size or a rank may be unknown.
static bool areCompatible(Type lhs, Type rhs) {
  auto lhsRanked = dyn_cast<RankedTensorType>(lhs);
  auto rhsRanked = dyn_cast<RankedTensorType>(rhs);
  return getElementTypeOrSelf(lhs) == getElementTypeOrSelf(rhs) &&
         succeeded(verifyCompatibleShape(lhs, rhs)) &&
         (!lhsRanked || !rhsRanked ||
          lhsRanked.getEncoding() == rhsRanked.getEncoding());
}

/// As `AllTypesMatch` has it for variadic fields: each has the same list.
static bool haveEqualLists(const OpDefinition &definition, Operation *op,
                           ArrayRef<FieldRef> group) {
  return llvm::all_of(group, [&](FieldRef ref) {
    return definition[ref].arity == Arity::Variadic &&
           definition.getTypes(op, ref) == definition.getTypes(op, group[0]);
  });
}

static LogicalResult verifySameType(const OpDefinition &definition,
                                    Operation *op, ArrayRef<FieldRef> group,
                                    function_ref<bool(Type)> excuses) {
  Type first;
  StringRef firstName;
  for (FieldRef ref : group) {
    StringRef name = definition[ref].name.getValue();
    for (Type type : definition.getTypes(op, ref)) {
      if (!type)
        return op->emitOpError("attribute '") << name << "' must have a type";
      if (!first)
        std::tie(first, firstName) = std::pair(type, name);
      if (type != first && !(excuses(first) && excuses(type)))
        return op->emitOpError("requires the same type for '")
               << firstName << "' and '" << name << "', but got " << first
               << " and " << type;
    }
  }
  return success();
}

static LogicalResult verifyRelation(const OpDefinition &definition,
                                    Operation *op,
                                    const TypeRelation &relation) {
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
  FailureOr<TypeList> expected =
      applyRelation(definition, relation, source, op->getLoc());
  if (failed(expected) || *expected == actual)
    return expected;
  return op->emitOpError("requires '")
         << to.name.getValue() << "' to have the types (" << *expected
         << "), to match '" << from.name.getValue() << "', but got (" << actual
         << ")";
}

static LogicalResult verifyTypeTraits(const OpDefinition &definition,
                                      Operation *op) {
  for (ArrayRef<FieldRef> group : definition.equalTypes)
    if (failed(
            verifySameType(definition, op, group, [](Type) { return false; })))
      return failure();
  for (ArrayRef<FieldRef> group : definition.equalLists)
    if (!haveEqualLists(definition, op, group) &&
        failed(
            verifySameType(definition, op, group, [](Type) { return false; })))
      return failure();
  if (failed(verifySameType(
          definition, op, definition.fieldsFor("compatible"), [&](Type type) {
            return op->getNumResults() &&
                   areCompatible(type, op->getResult(0).getType());
          })))
    return failure();
  for (const TypeRelation &relation : definition.relations)
    if (failed(verifyRelation(definition, op, relation)))
      return failure();
  return success();
}

LogicalResult lathe::verifyInputs(const OpDefinition &definition,
                                  Operation *op) {
  if (failed(verifyPositional(definition, op, FieldKind::Operand)))
    return failure();
  for (const Field &field : definition.fields(FieldKind::Attribute))
    if (failed(verifyAttribute(field, op)))
      return failure();
  return success();
}

LogicalResult lathe::verifyFields(const OpDefinition &definition,
                                  Operation *op) {
  if (failed(verifyInputs(definition, op)))
    return failure();
  for (FieldKind kind :
       {FieldKind::Result, FieldKind::Region, FieldKind::Successor})
    if (failed(verifyPositional(definition, op, kind)))
      return failure();
  SmallVector<Region *> regions;
  for (FieldRef ref : definition.fieldsFor("one_block"))
    definition.getRegions(op, ref, regions);
  for (Region *region : regions)
    if (!region->hasOneBlock())
      return op->emitOpError("expects region #")
             << region->getRegionNumber() << " to have one block";
  return verifyTypeTraits(definition, op);
}

LogicalResult lathe::verifyInferredTypes(const OpDefinition &definition,
                                         Operation *op) {
  FailureOr<TypeList> inferred = askForResultTypes(definition, op);
  if (failed(inferred))
    return failure();
  if (areCompatibleResults(definition, op->getLoc(), *inferred,
                           op->getResultTypes()))
    return success();
  return op->emitOpError("has the result types (")
         << op->getResultTypes() << "), but (" << *inferred << ") are inferred";
}
