//===- Interpose.h - What MLIR does not offer -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_INTERPOSE_INTERPOSE_H
#define LATHE_INTERPOSE_INTERPOSE_H

// This folder knows nothing of the engine or the bindings. README.md lists each
// patch with what needs it. Those that redirect calls take effect with
// `applyRedirections`.

#include "mlir/IR/OpDefinition.h"
#include "llvm/Support/Error.h"

#include <dlfcn.h>
#include <optional>
#include <string>

namespace mlir {
class ConversionPatternRewriter;
class RewritePatternSet;
} // namespace mlir

namespace lathe {

//===----------------------------------------------------------------------===//
// Import tables
//===----------------------------------------------------------------------===//

// Upstream's bindings reach MLIR through its C API alone, and MLIR reaches much
// of itself and all of the C library through imports. So import tables are the
// one place where we can see what they do.

enum class Importer {
  /// Every library of upstream's bindings, loaded already or not.
  Bindings,
  Engine,
  /// This extension, which has copies of MLIR's inline functions.
  Self,
  Interpreter,
};

/// Has `applyRedirections` send the calls that `importer` makes to `symbol` to
/// `replacement`. Others still reach the real function by its name.
void redirectAddress(Importer importer, llvm::StringRef symbol,
                     void *replacement);

/// Returns the real function, for one that C++ cannot name or that this
/// extension has redirected for itself too.
template <typename Function>
Function *redirect(Importer importer, const char *symbol,
                   Function *replacement) {
  redirectAddress(importer, symbol, reinterpret_cast<void *>(replacement));
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, symbol));
}

std::vector<std::string> getRedirectedSymbols();

/// Changes the tables. Fails if MLIR or its bindings do not import a symbol.
llvm::Error applyRedirections();

/// Writes to an import table or a virtual table, and leaves its page as
/// protected as it was.
void overwrite(void **slot, void *value);

//===----------------------------------------------------------------------===//
// Assertions, loops and threads
//===----------------------------------------------------------------------===//

/// Some of MLIR's verifiers assert on IR that is malformed enough, such as a
/// loop without its induction variable. This runs `work` and returns the
/// condition of an assertion that fails in it, also in a task that it gives to
/// a thread pool, or else null. No destructors run on the way out. An MLIR
/// without assertions never reports one.
const char *trapAssertions(llvm::function_ref<void()> work);

/// Makes assertions fatal again while it lives, for code that must not be
/// jumped out of.
class FatalAssertions {
public:
  FatalAssertions();
  FatalAssertions(const FatalAssertions &) = delete;
  ~FatalAssertions();

private:
  struct AssertionTrap *outer;
};

/// Sets the trap up, also around each of MLIR's own calls of its verifier.
void installAssertionTrap();
std::string describeAssertion(llvm::StringRef condition);

/// Sends MLIR's calls of `Operation::fold` and `Value::getDefiningOp` to these.
void routeFoldsAndProducers(
    mlir::LogicalResult (*fold)(mlir::Operation *,
                                llvm::SmallVectorImpl<mlir::OpFoldResult> &),
    mlir::Operation *(*getDefiningOp)(const mlir::Value *));

/// Makes all pools with the virtual table of `example` take the trap along to
/// their tasks, heed `setOneThread`, and start afresh after a fork.
void adaptPoolsLike(llvm::ThreadPoolInterface &example);

/// While this is on, the thread does itself what MLIR would give to a pool.
/// Unlike a context's own switch, it may change while passes run. Returns what
/// it was before.
bool setOneThread(bool on);

//===----------------------------------------------------------------------===//
// Repairs
//===----------------------------------------------------------------------===//

/// Gives stock MLIR's results where this build of it has others.
void installRepairs();

/// Does that for the lowering of `memref.load` and `memref.store`, in a set
/// whose patterns MLIR will not see as they are.
void repairMemRefLowering(mlir::RewritePatternSet &set);

//===----------------------------------------------------------------------===//
// Private state
//===----------------------------------------------------------------------===//

/// The action handler of `context`, which is empty if it has none.
mlir::MLIRContext::HandlerTy getActionHandler(mlir::MLIRContext *context);

/// What a conversion has replaced. That stays in the IR until it commits.
class ConversionState {
public:
  using Values = llvm::SmallVector<mlir::Value, 1>;

  explicit ConversionState(mlir::ConversionPatternRewriter &rewriter)
      : rewriter(rewriter) {}

  bool isReplaced(mlir::Operation *op) const;
  /// Replaced, or inside a recursively legal op.
  bool isIgnored(mlir::Operation *op) const;
  /// What has replaced `value`, or else `value`.
  Values getReplacement(mlir::Value value) const;
  /// What an adaptor would have for `value`, if its type converts.
  std::optional<Values> remap(mlir::Value value) const;

private:
  mlir::ConversionPatternRewriter &rewriter;
};

/// Registering an op deletes the model that its name had while unregistered,
/// although ops that were made before still point at it. This returns that
/// model, so that they fail to verify instead of reading freed memory.
std::unique_ptr<mlir::OperationName::Impl>
keepFormerModel(mlir::OperationName name,
                llvm::function_ref<void()> registration);

/// In `lathe-opt`, these hear of the contexts that `MlirOptMain` parses into.
/// The second returns whether the context may go.
inline void (*onContextCreated)(mlir::MLIRContext *);
inline bool (*onContextDestroying)(mlir::MLIRContext *);

} // namespace lathe

#endif // LATHE_INTERPOSE_INTERPOSE_H
