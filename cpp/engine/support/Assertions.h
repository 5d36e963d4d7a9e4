//===- Assertions.h - Surviving an assertion in a verifier ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_SUPPORT_ASSERTIONS_H
#define LATHE_ENGINE_SUPPORT_ASSERTIONS_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <csetjmp>
#include <optional>
#include <string>

namespace lathe {

/// Some of MLIR's verifiers assert on IR that is malformed enough, such as a
/// loop without its induction variable. This runs `work` and returns the
/// condition of an assertion that ends it on this thread. No destructors run on
/// the way out, so `work` must only read the IR.
std::optional<std::string> trapAssertions(llvm::function_ref<void()> work);

/// Takes the place of the C library's `__assert_fail` for the engine.
[[noreturn]] void failAssertion(const char *condition, const char *file,
                                unsigned line, const char *function);

/// Makes assertions fatal again while it lives, for code that must not be
/// jumped out of.
class FatalAssertions {
public:
  FatalAssertions();
  FatalAssertions(const FatalAssertions &) = delete;
  ~FatalAssertions();

private:
  std::jmp_buf *outer;
};

} // namespace lathe

#endif // LATHE_ENGINE_SUPPORT_ASSERTIONS_H
