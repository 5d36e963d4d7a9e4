//===- Definition.cpp - Finding the fields in an op, and asking hooks -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Definition.h"

#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace lathe;

unsigned lathe::countOf(Operation *op, FieldKind kind) {
  switch (kind) {
  case FieldKind::Operand:
    return op->getNumOperands();
  case FieldKind::Result:
    return op->getNumResults();
  case FieldKind::Region:
    return op->getNumRegions();
  case FieldKind::Successor:
    return op->getNumSuccessors();
  case FieldKind::Attribute:
    break;
  }
  llvm_unreachable("attributes are found by name");
}

StringRef lathe::nounOf(FieldKind kind) {
  static constexpr StringLiteral nouns[] = {"operand", "result", "attribute",
                                            "region", "successor"};
  return nouns[unsigned(kind)];
}

static bool allows(const Field &field, int64_t size) {
  if (field.arity == Arity::Single)
    return size == 1;
  return size >= 0 && (field.arity == Arity::Variadic || size <= 1);
}

StringRef OpDefinition::getSegmentAttrName(FieldKind kind) const {
  if (kind > FieldKind::Result || !hasSegments[unsigned(kind)])
    return {};
  return kind == FieldKind::Operand ? "operandSegmentSizes"
                                    : "resultSegmentSizes";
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
  StringRef attrName = getSegmentAttrName(kind);
  if (attrName.empty())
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
  if (ref.index == FormatElement::allFields)
    return {0, countOf(op, ref.kind)};
  SmallVector<int32_t> sizes;
  if (failed(getSizes(op, ref.kind, sizes)))
    return {0, 0};
  return {std::accumulate(sizes.begin(), sizes.begin() + ref.index, 0u),
          unsigned(sizes[ref.index])};
}

SmallVector<Type, 2> OpDefinition::getTypes(Operation *op, FieldRef ref) const {
  SmallVector<Type, 2> types;
  if (ref.kind == FieldKind::Attribute) {
    if (Attribute attr = op->getAttr((*this)[ref].name))
      types.push_back(getInnerType(attr));
    return types;
  }
  auto [start, size] = getSegment(op, ref);
  for (unsigned i = start; i < start + size; ++i)
    types.push_back(ref.kind == FieldKind::Operand
                        ? op->getOperand(i).getType()
                        : op->getResult(i).getType());
  return types;
}

void OpDefinition::getRegions(Operation *op, FieldRef ref,
                              SmallVectorImpl<Region *> &regions) const {
  auto [start, size] = getSegment(op, ref);
  for (Region &region : op->getRegions().slice(start, size))
    regions.push_back(&region);
}

ArrayRef<FieldRef> OpDefinition::fieldsFor(StringRef role) const {
  auto found = roles.find(role);
  return found == roles.end() ? ArrayRef<FieldRef>() : ArrayRef(found->second);
}

ArrayRef<StringAttr> OpDefinition::namesFor(StringRef role) const {
  auto found = names.find(role);
  return found == names.end() ? ArrayRef<StringAttr>()
                              : ArrayRef(found->second);
}

StringAttr OpDefinition::getImplicitTerminator() const {
  ArrayRef<StringAttr> terminator = namesFor("terminator");
  return terminator.empty() ? StringAttr() : terminator.front();
}

Region *OpDefinition::regionFor(Operation *op, StringRef role) const {
  ArrayRef<FieldRef> refs = fieldsFor(role);
  if (refs.empty())
    return nullptr;
  auto [start, size] = getSegment(op, refs.front());
  return size ? &op->getRegion(start) : nullptr;
}

MutableOperandRange OpDefinition::operandsFor(Operation *op,
                                              StringRef role) const {
  ArrayRef<FieldRef> refs = fieldsFor(role);
  if (refs.empty())
    return MutableOperandRange(op, op->getNumOperands(), 0);
  Segment first = getSegment(op, refs.front());
  Segment last = refs.size() == 1 ? first : getSegment(op, refs.back());

  // A range that grows or shrinks updates the size of its last field.
  SmallVector<MutableOperandRange::OperandSegment, 1> segments;
  StringRef attrName = getSegmentAttrName(FieldKind::Operand);
  if (!attrName.empty())
    if (Attribute sizes = op->getAttr(attrName))
      segments.emplace_back(refs.back().index, NamedAttribute(attrName, sizes));
  return MutableOperandRange(op, first.start,
                             last.start + last.size - first.start, segments);
}

FailureOr<Datum> Origin::ask(StringRef hook, Site site,
                             ArrayRef<Datum> arguments) const {
  Datum kept;
  if (failed(call(hook, site, arguments, [&](const Datum &answer) {
        kept = answer;
        return llvm::Error::success();
      })))
    return failure();
  return kept;
}

bool Origin::allows(StringRef hook, Site site,
                    ArrayRef<Datum> arguments) const {
  return !has(hook) || ask(hook, site, arguments).value_or(Datum()).as<bool>();
}

LogicalResult Origin::verify(StringRef hook, Operation *op,
                             ArrayRef<Datum> more) const {
  if (hookNames.empty() || !has(hook) || isVerifying)
    return success();
  llvm::SaveAndRestore guard(isVerifying, true);
  Datum::List arguments = {{op}};
  llvm::append_range(arguments, more);
  FailureOr<Datum> verdict = ask(hook, op, arguments);
  if (failed(verdict))
    return failure();
  return verdict->isNone() ? success()
                           : op->emitOpError(verdict->as<std::string>());
}
