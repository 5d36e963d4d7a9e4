//===- Actions.h - MLIR's actions, for Python -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_ACTIONS_ACTIONS_H
#define LATHE_BINDINGS_ACTIONS_ACTIONS_H

#include <nanobind/nanobind.h>

namespace lathe {

/// `_lathe/_actions.pyi` describes what this adds.
void bindActions(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_ACTIONS_ACTIONS_H
