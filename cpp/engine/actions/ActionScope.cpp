//===- ActionScope.cpp - Handling the actions of one thread ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/actions/ActionScope.h"

#include "interpose/Interpose.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseSet.h"

#include <mutex>

using namespace mlir;
using namespace lathe;

void ActionScope::attach(MLIRContext *context) {
  // Contexts may outlive static objects.
  static auto &mutex = *new std::mutex;
  static auto &attached = *new llvm::DenseSet<MLIRContext *>;

  std::lock_guard lock(mutex);
  if (!attached.insert(context).second)
    return;
  // The handler dies with its context, or when another takes its place.
  std::shared_ptr<MLIRContext> entry(context, [](MLIRContext *left) {
    std::lock_guard lock(mutex);
    attached.erase(left);
  });
  context->registerActionHandler([entry, last = getActionHandler(context)](
                                     Work work, const tracing::Action &action) {
    innermost || last ? handle(entry.get(), last, work, action) : work();
  });
}

/// Out of line, so that an action which nobody hears ends in a tail call.
LLVM_ATTRIBUTE_NOINLINE void
ActionScope::handle(MLIRContext *context, const MLIRContext::HandlerTy &last,
                    Work work, const tracing::Action &action) {
  if (innermost)
    innermost->bareWork = work;
  if (last)
    dispatch(innermost, context, [&] { last(work, action); }, action);
  else
    dispatch(innermost, context, work, action);
}

void ActionScope::install(MLIRContext *target, MLIRContext::HandlerTy given) {
  attach(target);
  context = target;
  handler = std::move(given);
  outer = std::exchange(innermost, this);
}

ActionScope::~ActionScope() {
  if (!context)
    return;
  assert(innermost == this && "scopes must end in reverse order");
  innermost = outer;
}

void ActionScope::dispatch(ActionScope *first, MLIRContext *context, Work work,
                           const tracing::Action &action) {
  for (ActionScope *scope = first; scope; scope = scope->outer)
    if (scope->context == context)
      return scope->handler(
          [&] { dispatch(scope->outer, context, work, action); }, action);
  work();
}

LogicalResult
ActionScope::dispatchUserPattern(Operation *root, StringRef name,
                                 StringRef source,
                                 function_ref<LogicalResult()> body) {
  LogicalResult result = failure();
  IRUnit unit = root;
  dispatch(
      innermost, root->getContext(), [&] { result = body(); },
      UserPatternAction(unit, name, source));
  return result;
}
