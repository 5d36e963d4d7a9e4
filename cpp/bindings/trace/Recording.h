//===- Recording.h - The steps of a run, for Python -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_TRACE_RECORDING_H
#define LATHE_BINDINGS_TRACE_RECORDING_H

#include "bindings/support/Interop.h"
#include "engine/trace/Recorder.h"

namespace lathe {

/// Returns the fields of `mlir_lathe.trace.format.Recording`, which
/// hold nothing of MLIR's.
nb::tuple toPython(const Recording &recording, const PatternLibrary &library);

/// Adds `Mirror`, with which Python traces what no driver of ours runs.
void bindTrace(nb::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_TRACE_RECORDING_H
