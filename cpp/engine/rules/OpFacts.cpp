//===- OpFacts.cpp - What holds for every op of a name --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/OpFacts.h"

#include "engine/dialect/OpModel.h"
#include "engine/rules/KnownOps.h"
#include "engine/support/Verifier.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace lathe;
using Count = OpFacts::Count;

namespace {
/// Reads a count from the four traits that ODS has for it.
template <template <typename> class Zero, template <typename> class One,
          template <unsigned> class Exactly, template <unsigned> class AtLeast>
struct Counter {
  template <unsigned N = 8>
  static Count of(OperationName name) {
    if (name.hasTrait<AtLeast<N>::template Impl>())
      return {N, std::nullopt};
    if constexpr (N > 1) {
      return name.hasTrait<Exactly<N>::template Impl>() ? Count{N, N}
                                                        : of<N - 1>(name);
    } else {
      return name.hasTrait<One>()    ? Count{1, 1}
             : name.hasTrait<Zero>() ? Count{0, 0}
                                     : Count{0, std::nullopt};
    }
  }
};
} // namespace

static Count countFields(const OpDefinition &definition, FieldKind kind) {
  Count count = {0, 0};
  for (const Field &field : definition.fields(kind)) {
    count.first += field.arity == Arity::Single;
    if (field.arity == Arity::Variadic)
      count.second.reset();
    else if (count.second)
      ++*count.second;
  }
  return count;
}

static unsigned countSegments(OperationName name, StringRef attribute) {
  if (!name.isRegistered())
    return 0;
  OwningOpRef<Operation *> draft = Operation::create(
      OperationState(UnknownLoc::get(name.getContext()), name));
  auto sizes = draft.get()->getAttrOfType<DenseI32ArrayAttr>(attribute);
  return sizes ? sizes.size() : 0;
}

/// Whether `check` accepts an op whose operands and result are all of `type`.
static bool acceptsDraft(OperationName name, unsigned numOperands, Type type,
                         unsigned numRegions,
                         function_ref<LogicalResult(Operation *)> check) {
  Location loc = UnknownLoc::get(type.getContext());
  Block block;
  SmallVector<Value> operands(numOperands, block.addArgument(type, loc));
  OwningOpRef<Operation *> draft =
      Operation::create(loc, name, type, operands, NamedAttrList(),
                        /*properties=*/nullptr, /*successors=*/{}, numRegions);
  return !Verifier(type.getContext()).check(loc, [&] {
    return succeeded(check(*draft));
  });
}

/// ODS keeps its constraints in the verifier alone. What an elementwise op
/// takes, it takes as a scalar, so a few questions settle it.
std::optional<std::string> OpFacts::findDomain() {
  if (lookupDefinition(name) || !name.hasTrait<OpTrait::Elementwise>() ||
      !keepsOperandType(name) || operands.first != operands.second ||
      regions.second != 0u)
    return std::nullopt;
  auto takes = [&](Type type) {
    return acceptsDraft(name, operands.first, type, 0, [&](Operation *draft) {
      return name.verifyInvariants(draft);
    });
  };
  Builder builder(name.getContext());
  Type integers[] = {builder.getI32Type(), builder.getI1Type(),
                     builder.getI8Type(),  builder.getI16Type(),
                     builder.getI64Type(), builder.getIndexType()};
  Type floats[] = {builder.getF32Type(), builder.getF16Type(),
                   builder.getBF16Type(), builder.getF64Type()};
  bool takesIntegers = llvm::any_of(integers, takes);
  if (takesIntegers == llvm::any_of(floats, takes))
    return std::nullopt;
  return takesIntegers ? "integers" : "floats";
}

bool OpFacts::hasBodyFor(unsigned numOperands) {
  Builder builder(name.getContext());
  Type elements[] = {builder.getF32Type(), builder.getI32Type(),
                     builder.getI1Type()};
  return llvm::any_of(elements, [&](Type element) {
    return acceptsDraft(name, numOperands, element, 1, buildImplicitBody);
  });
}

OpFacts::OpFacts(OperationName name)
    : name(name), isRegistered(name.isRegistered()),
      infersTypes(mayInferResultTypes(name)),
      hasImplicitBody(lathe::hasImplicitBody(name)) {
  for (StringAttr attribute : name.getAttributeNames())
    attributes.push_back(attribute.str());

  if (const OpDefinition *definition = lookupDefinition(name)) {
    operands = countFields(*definition, FieldKind::Operand);
    results = countFields(*definition, FieldKind::Result);
    regions = countFields(*definition, FieldKind::Region);
    successors = countFields(*definition, FieldKind::Successor);
    auto segments = [&](FieldKind kind) {
      return definition->segmentNames[unsigned(kind)]
                 ? definition->fields(kind).size()
                 : 0;
    };
    numOperandSegments = segments(FieldKind::Operand);
    numResultSegments = segments(FieldKind::Result);
    requiredAttributes.emplace();
    for (const Field &field : definition->fields(FieldKind::Attribute))
      if (field.arity == Arity::Single && !field.defaultValue)
        requiredAttributes->push_back(field.name.str());
    return;
  }

  using namespace OpTrait;
  operands =
      Counter<ZeroOperands, OneOperand, NOperands, AtLeastNOperands>::of(name);
  results =
      Counter<ZeroResults, OneResult, NResults, AtLeastNResults>::of(name);
  regions =
      Counter<ZeroRegions, OneRegion, NRegions, AtLeastNRegions>::of(name);
  successors = Counter<ZeroSuccessors, OneSuccessor, NSuccessors,
                       AtLeastNSuccessors>::of(name);
  numOperandSegments = countSegments(name, "operandSegmentSizes");
  numResultSegments = countSegments(name, "resultSegmentSizes");
}

std::optional<std::string> OpFacts::checkAttribute(StringRef key,
                                                   Attribute value) {
  if (const OpDefinition *definition = lookupDefinition(name))
    for (const Field &field : definition->fields(FieldKind::Attribute))
      if (field.name == key && !field.constraint(value))
        return "it must be " + field.summary;
  Location loc = UnknownLoc::get(name.getContext());
  NamedAttrList attributes;
  attributes.append(key, value);
  std::optional<Complaint> complaint =
      Verifier(name.getContext()).check(loc, [&] {
        return succeeded(name.verifyInherentAttrs(
            attributes, [&] { return emitError(loc); }));
      });
  return complaint ? std::optional(complaint->message) : std::nullopt;
}
