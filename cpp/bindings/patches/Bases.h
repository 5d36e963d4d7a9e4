//===- Bases.h - Classes with several bases -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_BASES_H
#define LATHE_BINDINGS_PATCHES_BASES_H

#include "bindings/base/Upstream.h"

namespace lathe {

/// Lets the subclasses of `cls` have further bases. Nanobind's metaclass
/// refuses that, and can be neither subclassed nor changed from Python, so this
/// replaces its `tp_init`.
void allowMixins(nb::handle cls);

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_BASES_H
