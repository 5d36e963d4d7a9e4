//===- Engine.cpp - The patches of MLIR itself ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Assertions.h"
#include "bindings/patches/Interpose.h"
#include "bindings/patches/Patches.h"
#include "engine/run/Run.h"
#include "engine/support/Verifier.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/Support/SaveAndRestore.h"

#include <csetjmp>

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Assertions
//===----------------------------------------------------------------------===//

struct lathe::AssertionTrap {
  std::jmp_buf landing;
  /// Tasks on other threads report here too.
  std::atomic<const char *> condition = nullptr;
};

static thread_local AssertionTrap *innermostAssertionTrap = nullptr;

static const char *trap(function_ref<void()> work) {
  AssertionTrap here;
  llvm::SaveAndRestore active(innermostAssertionTrap, &here);
  if (!setjmp(here.landing))
    work();
  return here.condition;
}

std::optional<std::string> lathe::trapAssertions(function_ref<void()> work) {
  const char *condition = trap(work);
  return condition ? std::optional<std::string>(condition) : std::nullopt;
}

llvm::unique_function<void()>
lathe::withThisThreadsTrap(llvm::unique_function<void()> task) {
  return [owner = innermostAssertionTrap, task = std::move(task)]() mutable {
    FatalAssertions fatal;
    if (!owner)
      task();
    else if (const char *condition = trap(task))
      owner->condition = condition;
  };
}

FatalAssertions::FatalAssertions()
    : outer(std::exchange(innermostAssertionTrap, nullptr)) {}
FatalAssertions::~FatalAssertions() { innermostAssertionTrap = outer; }

[[noreturn]] static void failAssertion(const char *condition, const char *file,
                                       unsigned line, const char *function) {
  if (!innermostAssertionTrap)
    __assert_fail(condition, file, line, function);
  innermostAssertionTrap->condition = condition;
  std::longjmp(innermostAssertionTrap->landing, 1);
}

/// The parser, the printer, the pass manager and `op.verify()` call this.
static LogicalResult verifyWithTrap(Operation *op, bool recursively) {
  LogicalResult result = failure();
  if (const char *condition = trap([&] { result = verify(op, recursively); }))
    return emitError(op->getLoc(), describeAssertion(condition));
  return result;
}

void patches::trapEngineAssertions() {
  redirect(Importer::Engine, "__assert_fail", failAssertion);
  redirect(Importer::Engine, "_ZN4mlir6verifyEPNS_9OperationEb",
           verifyWithTrap);
}

//===----------------------------------------------------------------------===//
// Loops that call no pattern
//===----------------------------------------------------------------------===//

static LogicalResult foldInRun(Operation *op,
                               SmallVectorImpl<OpFoldResult> &results) {
  Run *run = Run::current();
  return run ? run->fold(op, results) : op->fold(results);
}

/// To code that goes round a cycle, a value then seems to be a block argument.
static Operation *getDefiningOpUnlessCircling(const Value *value) {
  Run *run = Run::isAnyActive() ? Run::current() : nullptr;
  return !run || run->mayFollow(*value) ? value->getDefiningOp() : nullptr;
}

void patches::breakEngineLoops() {
  redirect(
      Importer::Engine,
      "_ZN4mlir9Operation4foldERN4llvm15SmallVectorImplINS_12OpFoldResultEEE",
      foldInRun);
  redirect(Importer::Engine, "_ZNK4mlir5Value13getDefiningOpEv",
           getDefiningOpUnlessCircling);
}

//===----------------------------------------------------------------------===//
// Private state
//===----------------------------------------------------------------------===//

MLIRContext::HandlerTy lathe::getActionHandler(MLIRContext *context) {
  /// How `MLIRContextImpl` begins.
  struct Start {
    void *remarkEngine;
    MLIRContext::HandlerTy actionHandler;
  };
  return reinterpret_cast<Start &>(context->getImpl()).actionHandler;
}

/// The engine exports this class but has no header for it.
struct mlir::detail::ConversionPatternRewriterImpl {
  using ValueVector = SmallVector<Value, 1>;

  bool wasOpReplaced(Operation *op) const;
  bool isOpIgnored(Operation *op) const;
  ValueVector lookupOrDefault(Value from, TypeRange desiredTypes,
                              bool skipPureTypeConversions) const;
  LogicalResult remapValues(StringRef noun, std::optional<Location> loc,
                            ValueRange values,
                            SmallVector<ValueVector> &remapped);
};

bool ConversionState::isReplaced(Operation *op) const {
  return rewriter.getImpl().wasOpReplaced(op);
}

bool ConversionState::isIgnored(Operation *op) const {
  return rewriter.getImpl().isOpIgnored(op);
}

ConversionState::Values ConversionState::getReplacement(Value value) const {
  return rewriter.getImpl().lookupOrDefault(value, {}, true);
}

std::optional<ConversionState::Values>
ConversionState::remap(Value value) const {
  SmallVector<Values> remapped;
  if (failed(rewriter.getImpl().remapValues("value", std::nullopt, value,
                                            remapped)))
    return std::nullopt;
  return std::move(remapped.front());
}
