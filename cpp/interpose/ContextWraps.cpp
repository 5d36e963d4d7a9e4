//===- ContextWraps.cpp - The contexts of MlirOptMain ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// MlirOptMain keeps its contexts on its stack and has no hook for them, so the
// linker sends three of its calls here (see --wrap in CMakeLists.txt).

#include "interpose/Interpose.h"

using namespace mlir;

#define LATHE_CONSTRUCT                                                        \
  "_ZN4mlir11MLIRContextC1ERKNS_15DialectRegistryENS0_9ThreadingE"
#define LATHE_APPEND                                                           \
  "_ZN4mlir11MLIRContext21appendDialectRegistryERKNS_15DialectRegistryE"
#define LATHE_DESTROY "_ZN4mlir11MLIRContextD1Ev"

namespace lathe {

using Construct = void(MLIRContext *, const DialectRegistry &,
                       MLIRContext::Threading);
Construct realConstruct asm("__real_" LATHE_CONSTRUCT);
Construct construct asm("__wrap_" LATHE_CONSTRUCT);

using Append = void(MLIRContext *, const DialectRegistry &);
Append realAppend asm("__real_" LATHE_APPEND);
Append append asm("__wrap_" LATHE_APPEND);

using Destroy = void(MLIRContext *);
Destroy realDestroy asm("__real_" LATHE_DESTROY);
Destroy destroy asm("__wrap_" LATHE_DESTROY);

/// Makes the context of a chunk of the input.
void construct(MLIRContext *context, const DialectRegistry &registry,
               MLIRContext::Threading threading) {
  realConstruct(context, registry, threading);
  onContextCreated(context);
}

/// Completes a context for `--verify-roundtrip`.
void append(MLIRContext *context, const DialectRegistry &registry) {
  realAppend(context, registry);
  onContextCreated(context);
}

void destroy(MLIRContext *context) {
  if (onContextDestroying(context))
    realDestroy(context);
}

} // namespace lathe
