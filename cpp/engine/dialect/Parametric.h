//===- Parametric.h - Types and attributes with parameters ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_PARAMETRIC_H
#define LATHE_ENGINE_DIALECT_PARAMETRIC_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// These describe a definition to MLIR, and prepare the context for its
/// instances. MLIR's walkers and replacers reach the parameters, which those of
/// `DynamicType` and `DynamicAttr` do not allow.
mlir::AbstractType prepareType(mlir::Dialect &dialect,
                               const ParametricDefinition &definition);
mlir::AbstractAttribute
prepareAttribute(mlir::Dialect &dialect,
                 const ParametricDefinition &definition);

/// Returns null unless `instance` belongs to a defined dialect.
const ParametricDefinition *lookupDefinition(TypeOrAttr instance);

/// Returns the parameters of an instance of a `ParametricDefinition`.
llvm::ArrayRef<mlir::Attribute> getParameters(TypeOrAttr instance);

mlir::MLIRContext *getContext(TypeOrAttr instance);
Datum toDatum(TypeOrAttr instance);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_PARAMETRIC_H
