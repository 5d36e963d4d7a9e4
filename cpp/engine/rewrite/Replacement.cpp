//===- Replacement.cpp - The right-hand side of a rule --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Replacement.h"

#include "engine/dialect/OpInference.h"
#include "engine/dialect/OpModel.h"
#include "engine/support/Text.h"

#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;
using Source = Replacement::Source;

llvm::Error lathe::inferResultTypes(OperationState &state) {
  OperationName name = state.name;
  if (name.hasTrait<OpTrait::ZeroResults>())
    return llvm::Error::success();
  if (!state.operands.empty() && name.hasTrait<OpTrait::OneResult>() &&
      name.hasTrait<OpTrait::SameOperandsAndResultType>()) {
    state.addTypes(state.operands.front().getType());
    return llvm::Error::success();
  }

  if (const OpDefinition *definition = lookupDefinition(name)) {
    if (succeeded(inferFromDefinition(*definition, state)))
      return llvm::Error::success();
  } else if (auto *inference = name.getInterface<InferTypeOpInterface>()) {
    // Inference reads properties, and only an op can make them from attributes.
    Operation *draft = Operation::create(state);
    LogicalResult inferred = inference->inferReturnTypes(
        state.getContext(), std::nullopt, state.operands,
        draft->getAttrDictionary(), draft->getPropertiesStorage(),
        draft->getRegions(), state.types);
    draft->destroy();
    if (succeeded(inferred))
      return llvm::Error::success();
  }
  return misuse("cannot infer the result types of '" + name.getStringRef() +
                "'; give them as `results`");
}

static Attribute numberOfType(std::variant<int64_t, double> number, Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type)) {
    Attribute element = numberOfType(number, shaped.getElementType());
    if (!element || !isa<VectorType, RankedTensorType>(type) ||
        !shaped.hasStaticShape())
      return {};
    return DenseElementsAttr::get(shaped, element);
  }
  if (isa<FloatType>(type))
    return FloatAttr::get(
        type, std::visit([](auto value) -> double { return value; }, number));
  auto *integer = std::get_if<int64_t>(&number);
  if (!integer || !type.isIntOrIndex())
    return {};
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  if (!llvm::isIntN(width, *integer) && !llvm::isUIntN(width, *integer))
    return {};
  return IntegerAttr::get(type, APInt(64, *integer, true).sextOrTrunc(width));
}

namespace {
struct Instantiation {
  const void *pointer(const Source &source) const {
    return source.kind == Source::Kind::Literal ? source.literal
                                                : bound[source.index];
  }
  llvm::Error addValue(const Source &source,
                       SmallVectorImpl<Value> &values) const;
  Type type(const Source &source) const;
  llvm::Error build(const Replacement::Op &op);
  llvm::Error replace(const Replacement &replacement);

  Operation *root;
  ArrayRef<const void *> bound;
  PatternRewriter &rewriter;
  SmallVector<Operation *, 4> built = {};
};
} // namespace

llvm::Error Instantiation::addValue(const Source &source,
                                    SmallVectorImpl<Value> &values) const {
  if (source.kind != Source::Kind::Built)
    values.push_back(Value::getFromOpaquePointer(pointer(source)));
  else if (source.result < built[source.index]->getNumResults())
    values.push_back(built[source.index]->getResult(source.result));
  else
    return misuse("'" + built[source.index]->getName().getStringRef() +
                  "' has no result " + Twine(source.result));
  return llvm::Error::success();
}

Type Instantiation::type(const Source &source) const {
  if (source.kind == Source::Kind::TypeOfVariable)
    return Value::getFromOpaquePointer(pointer(source)).getType();
  if (source.kind != Source::Kind::RootType)
    return Type::getFromOpaquePointer(pointer(source));
  return source.index < root->getNumResults()
             ? root->getResult(source.index).getType()
             : Type();
}

llvm::Error Instantiation::build(const Replacement::Op &op) {
  OperationState state(root->getLoc(), op.name);
  for (const Source &operand : op.operands)
    if (llvm::Error error = addValue(operand, state.operands))
      return error;
  if (op.types == Replacement::Op::Types::SameAsRoot)
    llvm::append_range(state.types, root->getResultTypes());
  for (const Source &result : op.resultTypes)
    if (!state.types.emplace_back(type(result)))
      return misuse("a constant needs a `type`, since the root has no result");

  for (const auto &[name, source] : op.attributes) {
    Attribute value = source.kind == Source::Kind::Number
                          ? numberOfType(source.number, state.types.front())
                          : Attribute::getFromOpaquePointer(pointer(source));
    if (!value)
      return misuse(
          llvm::formatv("a constant does not fit {0}", state.types.front()));
    state.addAttribute(name, value);
  }
  if (op.types == Replacement::Op::Types::Inferred)
    if (llvm::Error error = inferResultTypes(state))
      return error;
  built.push_back(rewriter.create(state));
  return llvm::Error::success();
}

llvm::Error Instantiation::replace(const Replacement &replacement) {
  for (const Replacement::Op &op : replacement.ops)
    if (llvm::Error error = build(op))
      return error;

  SmallVector<Value, 2> values;
  if (!replacement.results)
    llvm::append_range(values, built.back()->getResults());
  else
    for (const Source &result : *replacement.results)
      if (llvm::Error error = addValue(result, values))
        return error;
  if (values.size() != root->getNumResults())
    return misuse("it gives " + Twine(values.size()) + " values for the " +
                  Twine(root->getNumResults()) + " results of " +
                  describe(root));
  // Only an op in a graph region can be its own operand.
  if (llvm::any_of(values, [&](Value v) { return v.getDefiningOp() == root; }))
    return misuse("it replaces " + describe(root) + " with itself");
  rewriter.replaceOp(root, values);
  return llvm::Error::success();
}

llvm::Error Replacement::apply(Operation *root, ArrayRef<const void *> bound,
                               PatternRewriter &rewriter) const {
  Instantiation instance{root, bound, rewriter};
  llvm::Error error = instance.replace(*this);
  if (error)
    for (Operation *op : llvm::reverse(instance.built))
      rewriter.eraseOp(op);
  return error;
}
