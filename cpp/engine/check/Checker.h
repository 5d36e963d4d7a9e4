//===- Checker.h - Is the IR valid ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CHECK_CHECKER_H
#define LATHE_ENGINE_CHECK_CHECKER_H

#include "engine/run/Run.h"

namespace lathe {

enum class Extent {
  Input,
  /// A conversion passes through invalid IR by design.
  InputAndResult,
  Everything,
  /// The caller has verified the input.
  StepsAndResult,
};

/// Gives `run` the observers that its `Checks` ask for.
///
/// MLIR's verifier judges the input and the result. A step of the user's that
/// breaks what it touched stops the run at once, because MLIR's folders may
/// crash on it. With full checks, all is verified after each step.
void addChecks(Run &run, Extent extent);

} // namespace lathe

#endif // LATHE_ENGINE_CHECK_CHECKER_H
