//===- OpInference.cpp - The result types of an op to be built ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpInference.h"

#include "engine/dialect/OpVerifier.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;
using namespace lathe;

/// Returns the only type that the result `index` of `op` can have, or null.
static Type getRequiredType(const OpDefinition &definition, Operation *op,
                            unsigned index) {
  const Field &result = definition[{FieldKind::Result, index}];
  if (result.arity != Arity::Single)
    return {};
  if (result.exactType)
    return result.exactType;
  auto isResult = [&](FieldRef ref) { return &definition[ref] == &result; };
  for (ArrayRef<FieldRef> group : definition.sameTypes) {
    if (llvm::none_of(group, isResult))
      continue;
    for (FieldRef peer : group) {
      if (peer.kind != FieldKind::Result) {
        if (auto types = definition.getTypes(op, peer); !types.empty())
          return types.front();
      } else if (Type type = definition[peer].exactType) {
        return type;
      }
    }
  }
  return {};
}

LogicalResult lathe::inferFromDefinition(const OpDefinition &definition,
                                         OperationState &state) {
  // Fields are found in an op, which also gets the default attributes.
  OwningOpRef<Operation *> draft = Operation::create(
      state.location, state.name, /*resultTypes=*/{}, state.operands,
      NamedAttrList(state.attributes), /*properties=*/nullptr,
      /*successors=*/{}, /*numRegions=*/0);

  SmallVector<Type> types;
  if (definition.inferReturnTypes) {
    // The hook may rely on its arguments being what their fields declare.
    if (failed(verifyInputs(definition, *draft)))
      return failure();
    FailureOr<SmallVector<Type>> inferred = definition.inferReturnTypes(
        state.location, draft->getOperandTypes(), draft->getAttrDictionary());
    if (failed(inferred))
      return failure();
    types = std::move(*inferred);
  } else {
    for (unsigned index :
         llvm::seq(definition.fields(FieldKind::Result).size()))
      types.push_back(getRequiredType(definition, *draft, index));
    if (llvm::is_contained(types, Type()))
      return failure();
  }
  state.types.assign(types);
  return success();
}
