//===- ActionScope.h - Handling the actions of one thread -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_ACTIONS_ACTIONSCOPE_H
#define LATHE_ENGINE_ACTIONS_ACTIONSCOPE_H

#include "mlir/IR/Action.h"
#include "mlir/IR/MLIRContext.h"

namespace lathe {

/// The call of one of the user's patterns. MLIR's `apply-pattern` action around
/// it stands for all that share a matcher, and has no place in Python.
struct UserPatternAction : mlir::tracing::ActionImpl<UserPatternAction> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UserPatternAction)
  static constexpr llvm::StringLiteral tag = "user-pattern";

  UserPatternAction(llvm::ArrayRef<mlir::IRUnit> root, llvm::StringRef name,
                    llvm::StringRef source)
      : ActionImpl(root), name(name), source(source) {}

  llvm::StringRef name, source;
};

/// Gets the actions that this thread executes in one context, from `install`
/// until it is destroyed. Scopes nest, and the innermost is asked first.
///
/// A context has one handler and will not say which. So all scopes share one,
/// which stays for the life of the context.
class ActionScope {
public:
  using Work = llvm::function_ref<void()>;

  ActionScope() = default;
  ActionScope(const ActionScope &) = delete;
  ~ActionScope();

  /// Gives `context` the shared handler. One that it has already, as with
  /// `--log-actions-to`, is asked last. The first call for a context must not
  /// race with its actions, so make it before passes start on threads.
  static void attach(mlir::MLIRContext *context);

  /// The work that `handler` is given includes the scopes around this one; to
  /// skip the action, leave it undone.
  void install(mlir::MLIRContext *context,
               mlir::MLIRContext::HandlerTy handler);

  /// Does `work`, whose actions pass this scope by. It must be the innermost.
  void hideDuring(Work work) {
    innermost = outer;
    work();
    innermost = this;
  }

  /// For the innermost handler: does the work of its action, and tells nobody
  /// else.
  void doUnannounced() const { Work{bareWork}(); }

  /// Returns `body()`, which applies a pattern of the user's to `root`.
  template <typename Body>
  static mlir::LogicalResult userPattern(mlir::Operation *root,
                                         llvm::StringRef name,
                                         llvm::StringRef source, Body &&body) {
    return innermost ? dispatchUserPattern(root, name, source, body) : body();
  }

private:
  static void handle(mlir::MLIRContext *context,
                     const mlir::MLIRContext::HandlerTy &last, Work work,
                     const mlir::tracing::Action &action);
  static void dispatch(ActionScope *first, mlir::MLIRContext *context,
                       Work work, const mlir::tracing::Action &action);
  static mlir::LogicalResult
  dispatchUserPattern(mlir::Operation *root, llvm::StringRef name,
                      llvm::StringRef source,
                      llvm::function_ref<mlir::LogicalResult()> body);

  static inline thread_local ActionScope *innermost = nullptr;
  ActionScope *outer = nullptr;
  Work bareWork;
  mlir::MLIRContext::HandlerTy handler;
  /// Null until the scope is installed.
  mlir::MLIRContext *context = nullptr;
};

} // namespace lathe

#endif // LATHE_ENGINE_ACTIONS_ACTIONSCOPE_H
