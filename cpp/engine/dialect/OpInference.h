//===- OpInference.h - The types that a definition determines -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPINFERENCE_H
#define LATHE_ENGINE_DIALECT_OPINFERENCE_H

#include "engine/dialect/Definition.h"

namespace lathe {

using TypeList = llvm::SmallVector<mlir::Type, 2>;

/// Gives the types of a field, or nothing if they are not known yet.
using KnownTypes = llvm::function_ref<std::optional<TypeList>(FieldRef)>;

/// Returns the types that the `count` values of `ref` must have, or nothing if
/// the definition leaves them open. Fails if a hook broke.
mlir::FailureOr<std::optional<TypeList>>
deduceTypes(const OpDefinition &definition, FieldRef ref,
            std::optional<size_t> count, KnownTypes known, mlir::Location loc);

/// Returns the types of a relation's target, given those of its source.
mlir::FailureOr<TypeList> applyRelation(const OpDefinition &definition,
                                        const TypeRelation &relation,
                                        mlir::TypeRange source,
                                        mlir::Location loc);

/// Asks `infer_return_types` about `op`, whose inputs must be valid.
mlir::FailureOr<TypeList> askForResultTypes(const OpDefinition &definition,
                                            mlir::Operation *op);

bool areCompatibleResults(const OpDefinition &definition, mlir::Location loc,
                          mlir::TypeRange inferred, mlir::TypeRange actual);

/// Sets the result types of `state` from its operands and attributes: by the
/// definition's hook, or else by the types that the results must have. Fails
/// silently if the definition does not determine them.
mlir::LogicalResult inferFromDefinition(const OpDefinition &definition,
                                        mlir::OperationState &state);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPINFERENCE_H
