//===- Text.h - Short descriptions of IR for messages ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_TEXT_H
#define LATHE_ENGINE_SUPPORT_TEXT_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <string>

/// Declares an enum whose members Python knows by their names, which it spells
/// in its own way. Use it outside classes.
#define LATHE_NAMED_ENUM(NAME, ...)                                            \
  enum class NAME : uint8_t { __VA_ARGS__ };                                   \
  constexpr llvm::StringLiteral membersOf(NAME) { return #__VA_ARGS__; }

namespace lathe {

/// Returns `file:line:column` if `loc` has one, or else an empty string.
std::string describe(mlir::Location loc);

/// Returns `'dialect.op' at file:line:column`. Unlike printing the op, this
/// takes constant time and is safe on invalid IR.
std::string describe(mlir::Operation *op);

/// Lists the first few of `ops`, and says how many more there are.
std::string describe(llvm::ArrayRef<mlir::Operation *> ops);

/// Makes the error that reaches Python as `UsageError`.
llvm::Error misuse(const llvm::Twine &message);

/// `consumeError` and `joinErrors`, which code with RTTI cannot inline.
void dismiss(llvm::Error error);
llvm::Error join(llvm::Error first, llvm::Error second);

/// Returns `; did you mean 'a' or 'b'?` for the closest of `known`, or nothing.
std::string suggest(llvm::StringRef name,
                    llvm::ArrayRef<llvm::StringRef> known);

/// Fails, with the nearest names, if `context` could not hold such an op.
llvm::Expected<mlir::OperationName> lookupOpName(llvm::StringRef name,
                                                 mlir::MLIRContext *context);

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_TEXT_H
