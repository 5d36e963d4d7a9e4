//===- Arith.h - What rules know about the arith dialect ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_ARITH_H
#define LATHE_ENGINE_RULES_ARITH_H

#include "mlir/IR/Operation.h"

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

} // namespace lathe

#endif // LATHE_ENGINE_RULES_ARITH_H
