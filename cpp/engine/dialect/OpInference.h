//===- OpInference.h - The result types of an op to be built --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPINFERENCE_H
#define LATHE_ENGINE_DIALECT_OPINFERENCE_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// Sets the result types of `state` from its operands and attributes: by the
/// definition's hook, or else by the types that the results must have. Fails
/// silently if the definition does not determine them.
///
/// This stands in for `InferTypeOpInterface`, whose methods are static and are
/// not told which op they are asked about, so that ops cannot share a model.
mlir::LogicalResult inferFromDefinition(const OpDefinition &definition,
                                        mlir::OperationState &state);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPINFERENCE_H
