//===- Log.h - Events, for Python -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_LOG_H
#define LATHE_BINDINGS_SUPPORT_LOG_H

#include "bindings/support/Interop.h"
#include "engine/rewrite/PatternLibrary.h"

namespace lathe {

/// Names and attributes may hold any bytes.
nb::str text(llvm::StringRef string);
/// What `mlir_lathe.events.records.PatternId` is read from.
nb::tuple identity(const PatternLibrary &library, unsigned pattern);

/// Returns an iterable that makes each event as it is reached, and that is
/// false if there are none. `owner` keeps `library` alive.
nb::object toPython(Log log, mlir::MLIRContext *context,
                    const PatternLibrary *library = nullptr,
                    nb::handle owner = nb::none());

void bindLog(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_LOG_H
