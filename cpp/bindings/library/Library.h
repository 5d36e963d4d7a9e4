//===- Library.h - MLIR's pattern sets, and tiling ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_LIBRARY_LIBRARY_H
#define LATHE_BINDINGS_LIBRARY_LIBRARY_H

#include <nanobind/nanobind.h>

namespace lathe {

void bindLibrary(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_LIBRARY_LIBRARY_H
