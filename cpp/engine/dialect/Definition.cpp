//===- Definition.cpp - Finding the fields in an op, and asking hooks -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpModel.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace lathe;

unsigned lathe::countOf(Operation *op, FieldKind kind) {
  unsigned counts[] = {op->getNumOperands(), op->getNumResults(), 0,
                       op->getNumRegions(), op->getNumSuccessors()};
  return counts[unsigned(kind)];
}

static bool allows(const Field &field, int64_t size) {
  if (field.arity == Arity::Single)
    return size == 1;
  return size >= 0 && (field.arity == Arity::Variadic || size <= 1);
}

LogicalResult OpDefinition::share(FieldKind kind, unsigned total,
                                  SmallVectorImpl<int32_t> &sizes) const {
  ArrayRef<Field> all = fields(kind);
  int64_t flexible = llvm::count_if(
      all, [](const Field &field) { return field.arity != Arity::Single; });
  int64_t rest = total + flexible - int64_t(all.size());
  sizes.clear();
  for (const Field &field : all)
    sizes.push_back(field.arity == Arity::Single ? 1 : rest / flexible);
  return success((flexible ? rest % flexible : rest) == 0 &&
                 llvm::equal(all, sizes, allows));
}

LogicalResult OpDefinition::getSizes(Operation *op, FieldKind kind,
                                     SmallVectorImpl<int32_t> &sizes) const {
  unsigned total = countOf(op, kind);
  StringAttr attrName = segmentNames[unsigned(kind)];
  if (!attrName)
    return share(kind, total, sizes);

  auto attr = op->getAttrOfType<DenseI32ArrayAttr>(attrName);
  if (!attr)
    return failure();
  sizes.assign(attr.asArrayRef().begin(), attr.asArrayRef().end());
  return success(llvm::equal(fields(kind), sizes, allows) &&
                 std::accumulate(sizes.begin(), sizes.end(), int64_t()) ==
                     total);
}

Segment OpDefinition::getSegment(Operation *op, FieldRef ref) const {
  if (ref.index == FieldRef::all)
    return {0, countOf(op, ref.kind)};
  SmallVector<int32_t> sizes;
  if (failed(getSizes(op, ref.kind, sizes)))
    return {0, 0};
  return {std::accumulate(sizes.begin(), sizes.begin() + ref.index, 0u),
          unsigned(sizes[ref.index])};
}

TypeList OpDefinition::getTypes(Operation *op, FieldRef ref) const {
  if (ref.kind == FieldKind::Attribute) {
    Attribute attr = propertiesOf(op)[ref.index];
    return attr ? TypeList{getInnerType(attr)} : TypeList();
  }
  auto [start, size] = getSegment(op, ref);
  return TypeList(valuesOf(op, ref.kind).slice(start, size).getTypes());
}

MutableArrayRef<Region> OpDefinition::getRegions(Operation *op,
                                                 FieldRef ref) const {
  auto [start, size] = getSegment(op, ref);
  return op->getRegions().slice(start, size);
}

ArrayRef<FieldRef> OpDefinition::fieldsFor(StringRef role) const {
  auto found = roles.find(role);
  return found == roles.end() ? ArrayRef<FieldRef>() : ArrayRef(found->second);
}

Region *OpDefinition::regionFor(Operation *op, StringRef role) const {
  for (FieldRef ref : fieldsFor(role).take_front())
    for (Region &region : getRegions(op, ref))
      return &region;
  return nullptr;
}

MutableOperandRange OpDefinition::getOperands(Operation *op,
                                              ArrayRef<FieldRef> refs) const {
  if (refs.empty())
    return MutableOperandRange(op, op->getNumOperands(), 0);
  Segment first = getSegment(op, refs.front());
  Segment last = refs.size() == 1 ? first : getSegment(op, refs.back());

  // A range that grows or shrinks updates the size of its last field.
  SmallVector<MutableOperandRange::OperandSegment, 1> segments;
  if (StringAttr attrName = segmentNames[unsigned(FieldKind::Operand)])
    if (Attribute sizes = op->getAttr(attrName))
      segments.emplace_back(refs.back().index, NamedAttribute(attrName, sizes));
  return MutableOperandRange(op, first.start,
                             last.start + last.size - first.start, segments);
}

Datum::Datum(const OpFoldResult &index) {
  if (auto value = dyn_cast<Value>(index))
    content = value;
  else
    content = cast<IntegerAttr>(cast<Attribute>(index)).getInt();
}

Operation *Origin::make(StringRef hook, OpBuilder &builder, Location loc,
                        ArrayRef<Datum> arguments) const {
  Operation *copy = nullptr;
  ask(hook, loc, arguments, [&](const Datum &given) {
    copy = given[0].as<Operation *>()->clone();
    // Python owns the original, which must not keep using values.
    given[0].as<Operation *>()->setOperands({});
    return Datum();
  });
  return copy ? builder.insert(copy) : nullptr;
}

LogicalResult Origin::verify(StringRef hook, Operation *op,
                             ArrayRef<Datum> arguments,
                             Callback callback) const {
  if (hookNames.empty() || !has(hook) || isVerifying)
    return success();
  llvm::SaveAndRestore guard(isVerifying, true);
  Datum verdict = ask(hook, op, arguments, callback);
  std::string fault = verdict.as<std::string>();
  if (!fault.empty())
    return op->emitOpError(fault);
  return failure(verdict.isNone());
}
