//===- Rewrite.h - Patterns, converters and drivers, for Python -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_REWRITE_REWRITE_H
#define LATHE_BINDINGS_REWRITE_REWRITE_H

#include "bindings/patches/Frame.h"
#include "bindings/support/Callback.h"
#include "engine/rewrite/Drivers.h"
#include "engine/rewrite/GuardedRewriter.h"
#include "engine/rewrite/PatternLibrary.h"
#include "engine/rules/UserPattern.h"

#include "mlir/Transforms/DialectConversion.h"

namespace lathe {

/// The base of `mlir_lathe.Rewriter`, valid during one call of a pattern.
struct PyRewriter {
  /// Throws if the call has ended, or if this is another thread's or is not the
  /// innermost one's.
  Frame &getFrame() const;
  GuardedRewriter &get() const { return getFrame().getRewriter(); }

  Frame *frame = nullptr;
};

/// Runs the calls of one Python pattern.
class PatternCaller {
public:
  /// `rewriterType` is a subclass of `PyRewriter`, and must outlive this.
  PatternCaller(std::string who, nb::handle rewriterType)
      : who(std::move(who)), rewriterType(rewriterType) {}

  /// Runs `body` with the view of `root` and a rewriter, with the insertion
  /// point before `root`. Succeeds if the IR changed through `rewriter`, even
  /// if `body` then raised.
  template <typename Body>
  mlir::LogicalResult call(GuardedRewriter &rewriter, mlir::Operation *root,
                           Body body) const {
    (void)callPython(root->getLoc(), [&] {
      Call call(*this, rewriter, root);
      try {
        body(call.view, call.rewriter);
      } catch (...) {
        call.abandon();
        throw;
      }
      call.finish();
    });
    return mlir::success(rewriter.hasChanged());
  }

private:
  struct Call {
    Call(const PatternCaller &caller, GuardedRewriter &guard,
         mlir::Operation *root);
    ~Call();
    /// Throws if the pattern has left something undone.
    void finish();
    /// Tidies up after a pattern that has raised.
    void abandon();

    Frame frame;
    nb::object view, rewriter;
  };

  std::string who;
  nb::handle rewriterType;
};

/// Converts a value, an op, which stands for its results, or a sequence.
llvm::SmallVector<mlir::Value> valuesFromPython(nb::handle object);

/// Converts an op name, or a class with `OPERATION_NAME`.
mlir::OperationName opNameFromPython(nb::handle name,
                                     mlir::MLIRContext *context);

/// Where `mlir_lathe.rewrite` compiles patterns to: a library for our drivers,
/// or a set that belongs to someone else.
///
/// It borrows the Python functions in it, since the garbage collector could not
/// see a cycle through here. Whoever holds it must hold them.
struct PyLibrary {
  void add(UserPattern pattern);
  void add(mlir::RewritePatternSet &&set);
  mlir::MLIRContext *getContext() const {
    return fromPython<mlir::MLIRContext *>(context);
  }

  nb::object context;
  std::unique_ptr<PatternLibrary> library;
  /// For someone else's set: it, and what its patterns must keep alive.
  mlir::RewritePatternSet *foreignSet = nullptr;
  std::shared_ptr<nb::object> owner = nullptr;
};

/// Adds a Python list of patterns, rules and sets to `set`, which any driver
/// may then apply. It needs the GIL, and throws what compiling them raises.
void populateFromPython(mlir::RewritePatternSet &set, nb::handle patterns);

/// Runs `driver` with the job that `options`, a
/// `mlir_lathe.rewrite.running.Job`, describes. Returns what its `read`
/// did, or throws what a callback raised.
nb::object runJob(llvm::ArrayRef<mlir::Operation *> ops, nb::handle options,
                  llvm::function_ref<llvm::Error(const Job &)> driver);

/// Reads the records of `mlir_lathe.rewrite.lowering.records`.
struct Reader {
  PatternIdentity identity(nb::handle record) const;
  /// Without its body.
  UserPattern::Variant variant(nb::handle record) const;
  Replacement replacement(nb::handle record) const;

  mlir::OperationName opName(nb::handle name) const;
  Evaluation literal(nb::handle object) const;
  Term term(nb::handle record) const;
  Test test(nb::handle record) const;
  Expression expression(nb::handle record) const;
  Replacement::Op op(nb::handle record) const;

  mlir::MLIRContext *context;
};

/// A `mlir_lathe.TypeConverter` in one context. Like a `PyLibrary`, it borrows
/// its Python functions.
struct PyConverter {
  nb::object context;
  std::unique_ptr<mlir::TypeConverter> converter;
  /// Whether a callback has failed, so that the cache may hold a wrong answer.
  bool spoiled = false;
};

} // namespace lathe

#endif // LATHE_BINDINGS_REWRITE_REWRITE_H
