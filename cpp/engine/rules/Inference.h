//===- Inference.h - The result types of an op to be built ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_INFERENCE_H
#define LATHE_ENGINE_RULES_INFERENCE_H

#include "mlir/IR/OperationSupport.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// Whether such an op has one result, of the type of its operands.
bool keepsOperandType(mlir::OperationName name);

/// If this is false, `inferResultTypes` fails whatever the operands are.
bool mayInferResultTypes(mlir::OperationName name);

/// Adds the result types that the op's definition gives for `state`.
llvm::Error inferResultTypes(mlir::OperationState &state);

} // namespace lathe

#endif // LATHE_ENGINE_RULES_INFERENCE_H
