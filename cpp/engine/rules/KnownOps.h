//===- KnownOps.h - What rules know of MLIR's ops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_KNOWNOPS_H
#define LATHE_ENGINE_RULES_KNOWNOPS_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// The attribute that `op` folds to if it is a constant of any dialect.
mlir::Attribute constantOf(mlir::Operation *op);

/// Makes an `arith.constant` in no block. Returns null unless `value` has a
/// type.
mlir::Operation *createConstant(mlir::Location loc, mlir::OperationName name,
                                mlir::Attribute value);

/// Whether `attribute` holds fastmath or overflow flags.
bool holdsFlags(mlir::Attribute attribute);

/// The bits of fastmath or overflow flags, or 0 for any other attribute.
unsigned flagsOf(mlir::Attribute attribute);

/// Returns the flags that both have, or either. Returns null unless they are
/// flags of one kind.
mlir::Attribute combineFlags(mlir::Attribute a, mlir::Attribute b, bool either);

/// Whether the name, the types and the attributes of such an op say what its
/// body is.
bool hasImplicitBody(mlir::OperationName name);

/// Fills the empty region of such an op, or emits an error.
mlir::LogicalResult buildImplicitBody(mlir::Operation *op);

/// Whether such an op has one result, of the type of its operands.
bool keepsOperandType(mlir::OperationName name);

/// If this is false, `inferResultTypes` fails whatever the operands are.
bool mayInferResultTypes(mlir::OperationName name);

/// Adds the result types that the op's definition gives for `state`.
llvm::Error inferResultTypes(mlir::OperationState &state);

} // namespace lathe

#endif // LATHE_ENGINE_RULES_KNOWNOPS_H
