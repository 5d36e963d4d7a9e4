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

/// The flags that `lathe-opt` has and `mlir-opt` has not, except `--load`,
/// which must be acted on before the command line can be parsed.
struct OptFlags {
  bool explain;
  std::string traceHtml;
};

/// Told about each context that `MlirOptMain` parses IR into.
struct ContextHooks {
  /// Called before the parser runs. If this fails, so does the tool.
  std::function<mlir::LogicalResult(mlir::MLIRContext *)> created;
  /// Called after the IR has been destroyed, and before the context is.
  std::function<void(mlir::MLIRContext *)> destroying;
};

/// Replaces each `@file` with the arguments in the file.
std::vector<std::string> expandResponseFiles(std::vector<std::string> args);

/// Parses the command line, once in a process. Like every LLVM tool, it exits
/// on an error or `--help`. Each pass that is registered by now is a flag.
/// `extraDialects` are listed beside MLIR's own; the hooks must load them.
OptFlags parseOptCommandLine(std::vector<std::string> args,
                             std::vector<std::string> extraDialects);

/// Does what the parsed command line says.
mlir::LogicalResult runOpt(const ContextHooks *hooks);

} // namespace lathe

#endif // LATHE_ENGINE_TOOLS_OPTMAIN_H
