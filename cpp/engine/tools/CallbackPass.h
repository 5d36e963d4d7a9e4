//===- CallbackPass.h - Passes that are defined at run time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TOOLS_CALLBACKPASS_H
#define LATHE_ENGINE_TOOLS_CALLBACKPASS_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <string>
#include <vector>

namespace lathe {

/// An option of a pass. MLIR splits and prints its text; what the text means is
/// up to the callbacks.
struct PassOptionDefinition {
  std::string name;
  /// What `--help` shows in place of the value. A "bool" needs no value.
  std::string valueName;
  std::string description;
  bool isList;
  /// Has one element unless this is a list.
  std::vector<std::string> defaultValue;
};

/// The elements of each option, in the order of their definitions.
using PassOptionValues = std::vector<std::vector<std::string>>;

struct PassDefinition {
  std::string name;
  std::string description;
  /// The op that the pass runs on, if it does not run on any.
  std::optional<std::string> opName;
  std::vector<PassOptionDefinition> options;

  /// Called when the pass is added to a pipeline.
  std::function<llvm::Error(const PassOptionValues &)> checkOptions;
  std::function<mlir::LogicalResult(mlir::Operation *,
                                    const PassOptionValues &)>
      run;
};

/// Adds the pass to MLIR's registry, or replaces one that was added here.
/// Pipelines that have the old definition keep it.
llvm::Error registerCallbackPass(PassDefinition definition);

/// The op that such a pass is running on in this thread, or null.
mlir::Operation *opOfRunningPass();

/// Fails if the pass manager needs `op` to stay where it is: if it is in the IR
/// that this thread's pass is running on, but not inside that pass's op.
llvm::Error checkPassMayRemove(mlir::Operation *op);

} // namespace lathe

#endif // LATHE_ENGINE_TOOLS_CALLBACKPASS_H
