//===- Origin.cpp - The class behind a definition, and its hooks ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Origin.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

FailureOr<Datum> Origin::ask(StringRef hook, Site site,
                             ArrayRef<Datum> arguments) const {
  Datum kept;
  if (failed(call(hook, site, arguments, [&](const Datum &answer) {
        kept = answer;
        return llvm::Error::success();
      })))
    return failure();
  return kept;
}

bool Origin::allows(StringRef hook, Site site,
                    ArrayRef<Datum> arguments) const {
  return !has(hook) || ask(hook, site, arguments).value_or(Datum()).as<bool>();
}

LogicalResult Origin::verify(StringRef hook, Operation *op,
                             ArrayRef<Datum> more) const {
  // Printing IR verifies it, so a hook that prints would otherwise call itself.
  static thread_local bool inVerifier = false;
  if (hookNames.empty() || !has(hook) || inVerifier)
    return success();
  llvm::SaveAndRestore guard(inVerifier, true);
  Datum::List arguments = {{op}};
  llvm::append_range(arguments, more);
  FailureOr<Datum> verdict = ask(hook, op, arguments);
  if (failed(verdict))
    return failure();
  return verdict->isNone() ? success()
                           : op->emitOpError(verdict->as<std::string>());
}
