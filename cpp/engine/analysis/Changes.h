//===- Changes.h - Has the IR changed? ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ANALYSIS_CHANGES_H
#define LATHE_ENGINE_ANALYSIS_CHANGES_H

// Analyses keep their results for as long as one counter stands still. All who
// change IR, or run code that does, must report here.

#include "mlir/IR/PatternMatch.h"

namespace lathe {

/// Differs from all earlier results if any IR may have changed since.
uint64_t getIRVersion();

/// Anything may have changed.
void noteUnknownChange();

/// Takes the changes that are known in detail, from any thread.
mlir::RewriterBase::Listener &changeListener();

/// Has `follower` told of what this thread gives to `changeListener`, in place
/// of any earlier follower. Returns whether it has heard of every change since
/// the last call.
bool followChanges(mlir::RewriterBase::Listener &follower);

/// Says whether the code that this thread runs in its scope, such as a pass of
/// MLIR's, changes IR without reporting. If so, no version is given twice.
class UnheardChanges {
public:
  explicit UnheardChanges(bool possible);
  UnheardChanges(const UnheardChanges &) = delete;
  ~UnheardChanges();

private:
  bool outer;
};

} // namespace lathe

#endif // LATHE_ENGINE_ANALYSIS_CHANGES_H
