//===- Verifier.cpp - MLIR's verifier, with its errors as data ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Verifier.h"

#include "engine/support/Text.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

static std::string located(Location loc, const std::string &message) {
  std::string where = describe(loc);
  return where.empty() ? message : where + ": " + message;
}

Complaint::Complaint(Diagnostic &diagnostic)
    : loc(diagnostic.getLocation()), message(diagnostic.str()) {
  for (Diagnostic &note : diagnostic.getNotes())
    notes.push_back(note.getLocation() == loc
                        ? note.str()
                        : located(note.getLocation(), note.str()));
}

std::string Complaint::str() const { return located(loc, message); }

Verifier::Verifier(MLIRContext *context, Host &host)
    : context(context), host(host), capturingThread(std::thread::id()) {}

std::vector<Complaint> Verifier::capture(function_ref<void()> work) {
  if (!handler)
    handler.emplace(context, [this](Diagnostic &diagnostic) {
      if (capturingThread != std::this_thread::get_id() || !captured)
        return failure();
      // Handlers in Python would be called without the GIL.
      if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
        return success(verifying);
      captured->emplace_back(diagnostic);
      return success();
    });
  capturingThread.store(std::this_thread::get_id(), std::memory_order_relaxed);
  std::vector<Complaint> complaints;
  llvm::SaveAndRestore active(captured, &complaints);
  work();
  return complaints;
}

std::optional<Complaint> Verifier::verify(Operation *root) {
  bool valid = true;
  std::vector<Complaint> complaints;
  llvm::SaveAndRestore active(verifying, true);
  host.allowThreads([&] {
    complaints = capture([&] { valid = succeeded(mlir::verify(root)); });
  });
  if (valid)
    return std::nullopt;

  // What a Python verifier raises on another thread arrives as text. Asking
  // again on this thread lets the exception itself reach the caller.
  if (!complaints.empty() && context->isMultithreadingEnabled())
    capture([&] {
      root->walk([&](Operation *op) {
        return WalkResult(op->getLoc() == complaints.front().loc
                              ? mlir::verify(op, /*verifyRecursively=*/false)
                              : success());
      });
    });
  if (!complaints.empty())
    return std::move(complaints.front());
  Diagnostic silent(root->getLoc(), DiagnosticSeverity::Error);
  return Complaint(silent << "a verifier failed without a message");
}
