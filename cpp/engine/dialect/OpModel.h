//===- OpModel.h - Registered ops that no C++ class defines ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPMODEL_H
#define LATHE_ENGINE_DIALECT_OPMODEL_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// Returns null unless `name` belongs to a `DefinedDialect`.
const OpDefinition *lookupDefinition(mlir::OperationName name);

/// For an op that is known to have one.
const OpDefinition &definitionOf(mlir::Operation *op);

/// The attribute for each such field of the op, or null.
llvm::ArrayRef<mlir::Attribute> propertiesOf(mlir::Operation *op);

/// Adds what `storage` holds to `attrs`. It may be null.
void copyProperties(const OpDefinition &definition,
                    mlir::OpaqueProperties storage, mlir::NamedAttrList &attrs);

/// Fails unless `attr` is a dictionary of inherent attributes.
mlir::LogicalResult
checkProperties(const OpDefinition &definition, mlir::Attribute attr,
                llvm::function_ref<mlir::InFlightDiagnostic()> emitError);

/// Whether any op has the trait or the interface that ODS calls `name`.
bool hasTrait(mlir::Operation *op, llvm::StringRef name);

/// Checks all the fields, and how their types go together.
mlir::LogicalResult verifyFields(mlir::Operation *op);

/// What the hooks get that see only the types and the attributes of `op`.
inline Datum::List signatureOf(mlir::Operation *op) {
  return {op->getOperandTypes(), op->getResultTypes(), propertiesOf(op)};
}

/// Gives the types of a field, or nothing if they are not known yet.
using KnownTypes = llvm::function_ref<std::optional<TypeList>(FieldRef)>;

/// Returns the types that the values of `ref` must have, or nothing if they are
/// left open or a hook broke. `count` is 0 if their number is not known.
std::optional<TypeList> deduceTypes(const OpDefinition &definition,
                                    FieldRef ref, size_t count,
                                    KnownTypes known, mlir::Location loc);

/// Sets the result types of `state` from its operands and attributes: by the
/// definition's hook, or else by the types that the results must have. Fails
/// silently if the definition does not determine them.
mlir::LogicalResult inferFromDefinition(const OpDefinition &definition,
                                        mlir::OperationState &state);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPMODEL_H
