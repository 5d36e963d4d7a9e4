//===- Assertions.cpp - Surviving an assertion in a verifier --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Assertions.h"

#include "llvm/Support/SaveAndRestore.h"

#include <cassert>

using namespace lathe;

static thread_local std::jmp_buf *landing = nullptr;
static thread_local const char *failedCondition = nullptr;

std::optional<std::string>
lathe::trapAssertions(llvm::function_ref<void()> work) {
  std::jmp_buf here;
  llvm::SaveAndRestore active(landing, &here);
  if (setjmp(here))
    return failedCondition;
  work();
  return std::nullopt;
}

void lathe::failAssertion(const char *condition, const char *file,
                          unsigned line, const char *function) {
  if (!landing)
    __assert_fail(condition, file, line, function);
  failedCondition = condition;
  std::longjmp(*landing, 1);
}

FatalAssertions::FatalAssertions() : outer(std::exchange(landing, nullptr)) {}
FatalAssertions::~FatalAssertions() { landing = outer; }
