//===- Verifier.h - MLIR's verifier, with its errors as data --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_VERIFIER_H
#define LATHE_ENGINE_SUPPORT_VERIFIER_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <atomic>
#include <thread>

namespace lathe {

/// An error that MLIR reported.
struct Complaint {
  explicit Complaint(mlir::Diagnostic &diagnostic);
  Complaint(mlir::Location loc, std::string message)
      : loc(loc), message(std::move(message)) {}

  /// The location, if known, and the message.
  std::string str() const;

  mlir::Location loc;
  std::string message;
  std::vector<std::string> notes;
};

/// Runs the verifier of `op` that does not look into its regions.
bool verifiesAlone(mlir::Operation *op);

class Verifier {
public:
  explicit Verifier(mlir::MLIRContext *context);

  /// Verifies `op` and all that is in it.
  std::optional<Complaint> verify(mlir::Operation *op);

  /// The same for the input of a run, which may also be too deep.
  llvm::Error admit(mlir::Operation *op);

  /// Runs `verifiers`, and returns their complaint if they fail. One that has
  /// no location of its own gets `loc`.
  std::optional<Complaint> check(mlir::Location loc,
                                 llvm::function_ref<bool()> verifiers);

  /// Runs `work`, and returns the errors that it reports on this thread, which
  /// then reach no other handler.
  std::vector<Complaint> capture(llvm::function_ref<void()> work);

private:
  mlir::MLIRContext *context;
  /// Attaching a handler takes a lock, so it is done once.
  std::optional<mlir::ScopedDiagnosticHandler> handler;
  /// Passes on other threads share the context, and so the handler.
  std::atomic<std::thread::id> capturingThread;
  std::vector<Complaint> *captured = nullptr;
};

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_VERIFIER_H
