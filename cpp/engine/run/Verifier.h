//===- Verifier.h - MLIR's verifier, with its errors as data --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_VERIFIER_H
#define LATHE_ENGINE_RUN_VERIFIER_H

#include "engine/run/Host.h"

#include "mlir/IR/Diagnostics.h"

#include <atomic>
#include <thread>

namespace lathe {

/// An error that MLIR reported.
struct Complaint {
  explicit Complaint(mlir::Diagnostic &diagnostic);
  /// The location, if known, and the message.
  std::string str() const;

  mlir::Location loc;
  std::string message;
  std::vector<std::string> notes;
};

class Verifier {
public:
  Verifier(mlir::MLIRContext *context, Host &host);

  /// Verifies `op` and all that is in it.
  std::optional<Complaint> verify(mlir::Operation *op);

  /// Runs `work`, and returns the errors that it reports on this thread, which
  /// then reach no other handler.
  std::vector<Complaint> capture(llvm::function_ref<void()> work);

private:
  mlir::MLIRContext *context;
  Host &host;
  /// Attaching a handler takes a lock, so it is done once.
  std::optional<mlir::ScopedDiagnosticHandler> handler;
  /// Passes on other threads share the context, and so the handler.
  std::atomic<std::thread::id> capturingThread;
  std::vector<Complaint> *captured = nullptr;
  bool verifying = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_VERIFIER_H
