//===- Verifier.cpp - MLIR's verifier, with its errors as data ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Verifier.h"

#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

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

Verifier::Verifier(MLIRContext *context)
    : context(context), capturingThread(std::thread::id()) {}

std::vector<Complaint> Verifier::capture(function_ref<void()> work) {
  if (!handler)
    handler.emplace(context, [this](Diagnostic &diagnostic) {
      if (capturingThread != std::this_thread::get_id() || !captured ||
          diagnostic.getSeverity() != DiagnosticSeverity::Error)
        return failure();
      captured->emplace_back(diagnostic);
      return success();
    });
  capturingThread.store(std::this_thread::get_id(), std::memory_order_relaxed);
  std::vector<Complaint> complaints;
  llvm::SaveAndRestore active(captured, &complaints);
  work();
  return complaints;
}

std::optional<Complaint> Verifier::check(Location loc,
                                         function_ref<bool()> verifiers) {
  bool valid = false;
  const char *assertion = nullptr;
  std::vector<Complaint> complaints = capture(
      [&] { assertion = trapAssertions([&] { valid = verifiers(); }); });
  if (valid && !assertion)
    return std::nullopt;
  if (!complaints.empty())
    return std::move(complaints.front());
  if (assertion)
    return Complaint(loc, describeAssertion(assertion));
  return Complaint(loc, "");
}

bool lathe::verifiesAlone(Operation *op) {
  return !op->isRegistered() || succeeded(op->getName().verifyInvariants(op));
}

std::optional<Complaint> Verifier::verify(Operation *root) {
  std::optional<Complaint> complaint =
      check(root->getLoc(), [&] { return succeeded(mlir::verify(root)); });
  if (complaint && complaint->message.empty())
    complaint->message = "a verifier failed without a message";
  return complaint;
}

llvm::Error Verifier::admit(Operation *op) {
  if (llvm::Error error = checkDepth(op))
    return error;
  if (std::optional<Complaint> complaint = verify(op))
    return misuse("the input does not verify: " + complaint->str());
  return llvm::Error::success();
}
