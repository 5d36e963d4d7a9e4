//===- ConversionDriver.h - The state of one conversion -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
#define LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H

#include "engine/analysis/Changes.h"
#include "engine/conversion/Legalization.h"
#include "engine/rewrite/Drivers.h"

#include "mlir/Transforms/DialectConversion.h"

namespace lathe {

enum class ConversionMode { Full, Partial, Analysis };

struct ConversionOptions {
  ConversionMode mode;
  mlir::ConversionConfig config;
};

/// A conversion is always atomic. Returns, in order, the ops that an analysis
/// could legalize, or those that a partial conversion could not.
llvm::Expected<std::vector<mlir::Operation *>>
applyConversion(mlir::Operation *op, const Job &job, const Target &target,
                const ConversionOptions &options);

/// Does what the `reconcile-unrealized-casts` pass does, and returns the casts
/// that remain.
llvm::SmallVector<mlir::Operation *> reconcileCasts(mlir::Operation *root);

class ConversionDriver;

/// Sits between the rewriter and the driver, which tells its own listener of
/// new IR only once that can no longer be rolled back.
struct ConversionTap final : mlir::RewriterBase::ForwardingListener {
  ConversionTap(mlir::OpBuilder::Listener *listener, ConversionDriver &driver)
      : ForwardingListener(listener), driver(driver) {}

  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator position) override;
  void notifyMatchFailure(
      mlir::Location loc,
      llvm::function_ref<void(mlir::Diagnostic &)> reason) override;
  ConversionDriver &driver;
};

/// As a listener, it hears of patterns as they run and of changes as they are
/// committed. Conversion.cpp starts and ends it, and Watching.cpp has what MLIR
/// calls in between.
class ConversionDriver final : private DriverPolicy,
                               public mlir::RewriterBase::Listener {
public:
  ConversionDriver(mlir::Operation *root, const Job &job, const Target &target,
                   const ConversionOptions &options);
  /// The one that the innermost run on this thread is, or null.
  static ConversionDriver *current();

  llvm::Expected<std::vector<mlir::Operation *>> execute();
  mlir::LogicalResult probe(mlir::ConversionPatternRewriter &rewriter);

  /// Whether `op` is a cast that the driver has inserted for now, and will
  /// erase without notice.
  bool isPendingCast(mlir::Operation *op) const {
    return isCast(op) && !ownCasts.contains(op);
  }
  /// Whether `op` has been replaced or erased, and only waits for the commit.
  bool isReplaced(mlir::Operation *op) const {
    return phase == Phase::Legalizing && rewriter &&
           ConversionState(*rewriter).isReplaced(op);
  }
  /// What has replaced `value` so far, or else `value`.
  ConversionState::Values getReplacement(mlir::Value value) const {
    if (phase == Phase::Legalizing && rewriter)
      return ConversionState(*rewriter).getReplacement(value);
    return {value};
  }
  bool isLegal(mlir::Operation *op) const {
    return target.classify(op) == Legality::Legal;
  }

  /// The pattern that is running is replacing `op` with `values`, or erasing
  /// it.
  void noteReplaced(mlir::Operation *op, mlir::ValueRange values) {
    static_cast<Listener &>(run).notifyOperationReplaced(op, values);
  }
  /// It erased `op`, whose users must then all go too.
  void noteErasedWithUses(mlir::Operation *op) {
    erasedWithUses[op] = *recorder.current().pattern;
  }
  /// It neither replaced nor updated its root.
  void noteLeftRoot() { recorder.current().result = Legalization::LeftRoot; }
  /// It did what a rollback does not undo.
  void noteIrreversible() { recorder.current().irreversible = true; }

  void noteIfCast(mlir::Operation *op) {
    if (isCast(op))
      ownCasts.insert(op);
  }

  Run run;
  Legalization recorder;
  /// The casts of the input, of patterns and of materializations.
  llvm::DenseSet<const void *> ownCasts;
  const Job &job;
  /// What the driver points at until it ends.
  llvm::DenseMap<const mlir::TypeConverter *, std::shared_ptr<void>> converters;

private:
  enum class Phase { Listing, Legalizing, Committing };

  void drive() override;
  bool beginPattern(unsigned pattern, mlir::Operation *op) override;
  bool endPattern(unsigned pattern, mlir::Operation *op, bool applied) override;
  mlir::LogicalResult bailOut(mlir::PatternRewriter &) override;
  std::unique_ptr<GuardedRewriter> makeGuard(mlir::PatternRewriter &given,
                                             mlir::Operation *op,
                                             HandleListener &handles) override;
  bool defersChanges() const override { return true; }

  bool isCast(mlir::Operation *op) const { return op->getName() == castName; }
  std::optional<bool> answer(mlir::Operation *op);
  llvm::Error checkBeforeCommit();
  bool mayCommit();
  void convert();
  /// The driver does not look again at an op that it has found legal, nor at
  /// what materializations build.
  mlir::Operation *findIllegalOp(mlir::Operation *op) const;
  /// Records the ops that only bridge types, for Python to see through.
  void recordBridges();
  void discard(const void *address);

  void notifyPatternBegin(const mlir::Pattern &, mlir::Operation *op) override {
    probing = op->getName() == probeName;
    if (!probing)
      recorder.beginPattern(op);
  }
  void notifyPatternEnd(const mlir::Pattern &,
                        mlir::LogicalResult status) override {
    if (!probing)
      recorder.endPattern(mlir::succeeded(status));
  }
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override {
    // The ops that patterns made are announced before any is materialized.
    if (!previous.isSet() && ++numAnnounced > recorder.getNumMadeOps()) {
      noteIfCast(op);
      materialized.insert(op);
    }
  }
  using Listener::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override {
    if (!values.empty())
      run.getOutcome().changes.add("Replaced", op, OpSketch(op), values);
  }
  void notifyOperationErased(mlir::Operation *op) override;

  /// Null once it has been erased.
  mlir::Operation *root;
  const Target &target;
  const ConversionOptions &options;
  const mlir::OperationName probeName, castName;
  Phase phase = Phase::Listing;
  mlir::ConversionPatternRewriter *rewriter = nullptr;
  std::optional<ConversionTap> tap;
  /// Analyses follow the changes while ops are being legalized.
  std::optional<UnheardChanges> heard;
  llvm::DenseMap<const void *, unsigned> erasedWithUses;
  /// For an analysis: the ops that the driver set out to legalize.
  llvm::DenseSet<mlir::Operation *> listed;
  bool probing = false, userPatternApplied = false;
  /// Whether each op was legalizable, in pre-order. Undoing an analysis may
  /// make new ops.
  std::vector<bool> legalizable;
  /// For the commit.
  size_t numAnnounced = 0;
  llvm::DenseSet<const void *> materialized;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
