//===- OpVerifier.h - Checking an op against its definition ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPVERIFIER_H
#define LATHE_ENGINE_DIALECT_OPVERIFIER_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// Checks the operands and the attributes, each by itself.
mlir::LogicalResult verifyInputs(const OpDefinition &definition,
                                 mlir::Operation *op);

/// Checks the number and the types of the fields.
mlir::LogicalResult verifyFields(const OpDefinition &definition,
                                 mlir::Operation *op);

/// Checks the result types against those that the definition's hook infers.
mlir::LogicalResult verifyInferredTypes(const OpDefinition &definition,
                                        mlir::Operation *op);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPVERIFIER_H
