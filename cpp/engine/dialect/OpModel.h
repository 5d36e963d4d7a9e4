//===- OpModel.h - Registered ops that no C++ class defines ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPMODEL_H
#define LATHE_ENGINE_DIALECT_OPMODEL_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// Registers an op that answers MLIR's questions from `definition`.
/// `DynamicOpDefinition` would not do, since it can have no traits.
const OpDefinition &registerOp(mlir::Dialect &dialect, OpDefinition definition);

/// Returns null unless `name` was registered by `registerOp`.
const OpDefinition *lookupDefinition(mlir::OperationName name);

/// For an op that is known to have one.
const OpDefinition &definitionOf(mlir::Operation *op);

/// Adds what `storage` holds to `attrs`. It may be null.
void copyProperties(const OpDefinition &definition,
                    mlir::OpaqueProperties storage, mlir::NamedAttrList &attrs);

/// Fails unless `attr` is a dictionary of inherent attributes.
mlir::LogicalResult
checkProperties(const OpDefinition &definition, mlir::Attribute attr,
                llvm::function_ref<mlir::InFlightDiagnostic()> emitError);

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

#endif // LATHE_ENGINE_DIALECT_OPMODEL_H
