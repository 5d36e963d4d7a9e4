//===- Parse.h - Parsing without verification -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_REDUCE_PARSE_H
#define LATHE_BINDINGS_REDUCE_PARSE_H

#include <nanobind/nanobind.h>

namespace lathe {

/// Every parser of `mlir.ir` verifies, so none can read IR that is invalid.
void populateParse(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_REDUCE_PARSE_H
