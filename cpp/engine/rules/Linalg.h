//===- Linalg.h - The implicit bodies of named linalg ops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_LINALG_H
#define LATHE_ENGINE_RULES_LINALG_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// Whether the name, the types and the attributes of such an op say what its
/// body is.
bool hasImplicitBody(mlir::OperationName name);

/// Fills the empty region of such an op, or emits an error.
mlir::LogicalResult buildImplicitBody(mlir::Operation *op);

} // namespace lathe

#endif // LATHE_ENGINE_RULES_LINALG_H
