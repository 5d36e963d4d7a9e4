//===- Rules.h - What lowering a rule needs -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_RULES_RULES_H
#define LATHE_BINDINGS_RULES_RULES_H

#include <nanobind/nanobind.h>

namespace lathe {

void bindRules(nanobind::module_ &m);

} // namespace lathe

#endif // LATHE_BINDINGS_RULES_RULES_H
