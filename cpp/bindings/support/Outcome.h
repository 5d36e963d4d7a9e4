//===- Outcome.h - The outcome of a run, for Python -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_OUTCOME_H
#define LATHE_BINDINGS_SUPPORT_OUTCOME_H

#include "bindings/support/Interop.h"
#include "engine/rewrite/PatternLibrary.h"

namespace lathe {

/// Names and attributes may hold any bytes.
nb::str text(llvm::StringRef string);
const char *nameOf(StepKind kind);
const char *nameOf(StopReason reason);
/// What `mlir_lathe.events.records.PatternId` is read from.
nb::tuple identity(const PatternLibrary &library, unsigned pattern);

/// Each returns the fields of the class of its name in
/// `mlir_lathe.events.records`, as a tuple.
nb::tuple toPython(const Step &step, const PatternLibrary &library);
nb::tuple toPython(const Outcome &outcome, const PatternLibrary &library);

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_OUTCOME_H
