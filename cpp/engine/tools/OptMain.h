//===- OptMain.h - MlirOptMain with hooks ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TOOLS_OPTMAIN_H
#define LATHE_ENGINE_TOOLS_OPTMAIN_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <string>
#include <vector>

namespace lathe {

/// The name of a flag, what `--help` calls its value unless it is a switch, and
/// its description.
using FlagDefinition = std::tuple<std::string, std::string, std::string>;

/// By name, the values of the flags that `lathe-opt` has and `mlir-opt` has
/// not, as far as they were given; a switch that is on has an empty one.
/// `input` and `output` are the two file names.
using OptFlags = std::vector<std::pair<std::string, std::string>>;

/// Told about each context that `MlirOptMain` parses IR into.
struct ContextHooks {
  /// Called before the parser runs. If this fails, so does the tool.
  std::function<mlir::LogicalResult(mlir::MLIRContext *)> created;
  /// Called once the IR is parsed, with the text of the pipeline.
  std::function<void(mlir::MLIRContext *, llvm::StringRef)> pipelineStarting;
  /// Called with whether no pass failed. The IR is still there, and
  /// `--verify-diagnostics` still takes diagnostics.
  std::function<void(mlir::MLIRContext *, bool)> pipelineEnded;
  /// Called after the IR has been destroyed, and before the context is. If
  /// this returns false, the context's memory is still in use and is leaked.
  std::function<bool(mlir::MLIRContext *)> destroying;
};

/// Replaces each `@file` with the arguments in the file.
std::vector<std::string> expandResponseFiles(std::vector<std::string> args);

/// Parses the command line, once in a process. Like every LLVM tool, it exits
/// on an error or `--help`. Each pass that is registered by now is a flag.
/// `extraDialects` are listed beside MLIR's own; the hooks must load them.
OptFlags parseOptCommandLine(std::vector<std::string> args,
                             std::vector<std::string> extraDialects,
                             std::vector<FlagDefinition> ownFlags);

/// Does what the parsed command line says, but writes to `outputFilename`.
mlir::LogicalResult runOpt(const ContextHooks *hooks,
                           llvm::StringRef outputFilename);

} // namespace lathe

#endif // LATHE_ENGINE_TOOLS_OPTMAIN_H
