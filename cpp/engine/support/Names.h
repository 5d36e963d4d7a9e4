//===- Names.h - Looking up ops by name -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_NAMES_H
#define LATHE_ENGINE_SUPPORT_NAMES_H

#include "mlir/IR/OperationSupport.h"
#include "llvm/Support/Error.h"

namespace lathe {

/// Returns `; did you mean 'a' or 'b'?` for the closest of `known`, or nothing.
std::string suggest(llvm::StringRef name,
                    llvm::ArrayRef<llvm::StringRef> known);

/// Fails, with the nearest names, if `context` could not hold such an op.
llvm::Expected<mlir::OperationName> lookupOpName(llvm::StringRef name,
                                                 mlir::MLIRContext *context);

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_NAMES_H
