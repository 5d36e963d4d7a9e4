//===- Inference.cpp - The result types of an op to be built --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/KnownOps.h"

#include "engine/dialect/OpModel.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

using namespace mlir;
using namespace lathe;

bool lathe::keepsOperandType(OperationName name) {
  return name.hasTrait<OpTrait::OneResult>() &&
         name.hasTrait<OpTrait::SameOperandsAndResultType>();
}

bool lathe::mayInferResultTypes(OperationName name) {
  if (name.hasTrait<OpTrait::ZeroResults>() || keepsOperandType(name))
    return true;
  if (const OpDefinition *definition = lookupDefinition(name))
    return definition->hasTrait("MayInferResults");
  return name.hasInterface<InferTypeOpInterface>() ||
         name.hasInterface<DestinationStyleOpInterface>() ||
         name.hasInterface<InferShapedTypeOpInterface>();
}

/// Ops that infer only shapes mostly keep the element type of their data, which
/// is not that of a mask.
static Type usualElementType(Operation *draft) {
  Type usual;
  for (Type type : draft->getOperandTypes())
    if (isa<ShapedType>(type) && (!usual || usual.isInteger(1)))
      usual = getElementTypeOrSelf(type);
  return usual;
}

static LogicalResult inferShapes(Operation *draft,
                                 SmallVectorImpl<Type> &types) {
  auto inference = dyn_cast<InferShapedTypeOpInterface>(draft);
  SmallVector<ShapedTypeComponents> shapes;
  if (!inference ||
      failed(inference.inferReturnTypeComponents(
          draft->getContext(), std::nullopt, draft->getOperands(),
          draft->getAttrDictionary(), draft->getPropertiesStorage(),
          draft->getRegions(), shapes)))
    return failure();
  for (const ShapedTypeComponents &shape : shapes) {
    Type element = shape.getElementType();
    if (!element && !(element = usualElementType(draft)))
      return failure();
    types.push_back(shape.hasRank()
                        ? Type(RankedTensorType::get(shape.getDims(), element,
                                                     shape.getAttribute()))
                        : Type(UnrankedTensorType::get(element)));
  }
  return success();
}

static LogicalResult inferFromInterfaces(Operation *draft,
                                         SmallVectorImpl<Type> &types) {
  if (auto inference = dyn_cast<InferTypeOpInterface>(draft))
    return inference.inferReturnTypes(
        draft->getContext(), std::nullopt, draft->getOperands(),
        draft->getAttrDictionary(), draft->getPropertiesStorage(),
        draft->getRegions(), types);
  auto writer = dyn_cast<DestinationStyleOpInterface>(draft);
  if (!writer)
    return inferShapes(draft, types);
  for (Value destination : writer.getDpsInits())
    if (isa<TensorType>(destination.getType()))
      types.push_back(destination.getType());
  // With no destination at all, the sizes of the segments are missing.
  return success(writer.getNumDpsInits() != 0);
}

llvm::Error lathe::inferResultTypes(OperationState &state) {
  OperationName name = state.name;
  if (name.hasTrait<OpTrait::ZeroResults>())
    return llvm::Error::success();
  if (!state.operands.empty() && keepsOperandType(name)) {
    state.addTypes(state.operands.front().getType());
    return llvm::Error::success();
  }

  LogicalResult inferred = failure();
  if (const OpDefinition *definition = lookupDefinition(name)) {
    inferred = inferFromDefinition(*definition, state);
  } else {
    // Inference reads properties, and only an op can make them from attributes.
    // It also asserts what a verifier would have checked.
    Operation *draft = Operation::create(state);
    trapAssertions([&] { inferred = inferFromInterfaces(draft, state.types); });
    for (auto [given, taken] : llvm::zip(state.regions, draft->getRegions()))
      if (given)
        given->takeBody(taken);
    draft->destroy();
  }
  if (succeeded(inferred))
    return llvm::Error::success();
  return misuse("cannot infer the result types of '" + name.getStringRef() +
                "'; give them as `results`");
}
