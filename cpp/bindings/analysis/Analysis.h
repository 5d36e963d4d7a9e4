//===- Analysis.h - Questions about IR ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_ANALYSIS_ANALYSIS_H
#define LATHE_BINDINGS_ANALYSIS_ANALYSIS_H

#include <nanobind/nanobind.h>

namespace lathe {

void bindAnalysis(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_ANALYSIS_ANALYSIS_H
