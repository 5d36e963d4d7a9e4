//===- Definition.cpp - Finding the fields in an op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Definition.h"

#include "mlir/IR/ExtensibleDialect.h"
#include "llvm/Support/FormatVariadic.h"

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

static unsigned countFlexible(ArrayRef<Field> fields) {
  return llvm::count_if(
      fields, [](const Field &field) { return field.arity != Arity::Single; });
}

static bool allows(const Field &field, int64_t size) {
  if (field.arity == Arity::Single)
    return size == 1;
  return size >= 0 && (field.arity == Arity::Variadic || size <= 1);
}

StringRef OpDefinition::getSegmentAttrName(FieldKind kind) const {
  if (countFlexible(fields(kind)) < 2)
    return {};
  return kind == FieldKind::Operand ? "operandSegmentSizes"
                                    : "resultSegmentSizes";
}

LogicalResult OpDefinition::share(FieldKind kind, unsigned total,
                                  SmallVectorImpl<int32_t> &sizes) const {
  ArrayRef<Field> all = fields(kind);
  sizes.assign(all.size(), 1);
  for (auto [field, size] : llvm::zip(all, sizes)) {
    if (field.arity != Arity::Single) {
      size = int64_t(total) + 1 - int64_t(all.size());
      return success(allows(field, size));
    }
  }
  return success(total == all.size());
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

ArrayRef<Attribute> lathe::getParameters(TypeOrAttr instance) {
  if (auto type = dyn_cast<Type>(instance))
    return cast<DynamicType>(type).getParams();
  return cast<DynamicAttr>(cast<Attribute>(instance)).getParams();
}

Verdict ParametricDefinition::check(ArrayRef<Attribute> values) const {
  if (values.size() != parameters.size())
    return llvm::formatv("'{0}' takes {1} parameters, but got {2}", name,
                         parameters.size(), values.size())
        .str();
  for (auto [field, value] : llvm::zip(parameters, values))
    if (value ? !field.constraint(value) : field.arity != Arity::Optional)
      return llvm::formatv("'{0}' parameter '{1}' must be {2}, but got {3}",
                           name, field.name.getValue(), field.summary, value)
          .str();
  if (!verify)
    return std::string();
  Verdict verdict = verify(getUnchecked(values));
  if (failed(verdict) || verdict->empty())
    return verdict;
  return "'" + name + "' " + *verdict;
}
