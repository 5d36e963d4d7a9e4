//===- ConversionDriver.h - The state of one conversion -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
#define LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H

#include "engine/analysis/Changes.h"
#include "engine/conversion/Conversion.h"
#include "engine/conversion/Legalization.h"

namespace lathe {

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
class ConversionDriver final : public Conversion,
                               private DriverPolicy,
                               public mlir::RewriterBase::Listener {
public:
  ConversionDriver(mlir::Operation *root, const Job &job, const Target &target,
                   const ConversionOptions &options);
  llvm::Expected<std::vector<mlir::Operation *>> execute();
  mlir::LogicalResult probe(mlir::ConversionPatternRewriter &rewriter);

  bool isPendingCast(mlir::Operation *op) const override {
    return llvm::isa<mlir::UnrealizedConversionCastOp>(op) &&
           !ownCasts.contains(op);
  }
  bool isReplaced(mlir::Operation *op) const override {
    return phase == Phase::Legalizing && rewriter &&
           ConversionState(*rewriter).isReplaced(op);
  }
  ConversionState::Values getReplacement(mlir::Value value) const override {
    if (phase == Phase::Legalizing && rewriter)
      return ConversionState(*rewriter).getReplacement(value);
    return {value};
  }
  bool isLegal(mlir::Operation *op) const {
    return target.classify(op) == Legality::Legal;
  }
  void noteReplaced(mlir::Operation *op, mlir::ValueRange values) override {
    static_cast<Listener &>(run).notifyOperationReplaced(op, values);
  }
  void noteErasedWithUses(mlir::Operation *op) override {
    erasedWithUses[op] = *recorder.current().pattern;
  }
  void noteLeftRoot() override {
    recorder.current().result = Legalization::LeftRoot;
  }
  void noteIrreversible() override { recorder.current().irreversible = true; }

  void noteIfCast(mlir::Operation *op) {
    if (llvm::isa<mlir::UnrealizedConversionCastOp>(op))
      ownCasts.insert(op);
  }

  Run run;
  Legalization recorder;
  /// The casts of the input, of patterns and of materializations.
  llvm::DenseSet<const void *> ownCasts;
  const Job &job;

private:
  enum class Phase { Listing, Legalizing, Committing };

  void drive() override;
  mlir::LogicalResult
  apply(unsigned pattern, mlir::Operation *op,
        llvm::function_ref<mlir::LogicalResult()> body) override;
  mlir::LogicalResult bailOut(mlir::PatternRewriter &) override;
  std::optional<mlir::LogicalResult> guard(mlir::PatternRewriter &given,
                                           mlir::Operation *op,
                                           HandleListener &handles,
                                           GuardedBody body) override;
  bool defersChanges() const override { return true; }

  std::optional<bool> answer(mlir::Operation *op);
  llvm::Error checkBeforeCommit();
  bool mayCommit();
  void convert();
  /// The driver does not look again at an op that it has found legal, nor at
  /// what materializations build.
  void checkNothingIsIllegal();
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
    if (previous.isSet())
      return;
    noteIfCast(op);
    if (!madeByPatterns.erase(op))
      materialized.insert(op);
  }
  using Listener::notifyOperationReplaced;
  void notifyOperationReplaced(mlir::Operation *op,
                               mlir::ValueRange values) override {
    run.getOutcome().changes.add("Replaced", op, OpSketch(op), values);
  }
  void notifyOperationErased(mlir::Operation *op) override;

  /// Null once it has been erased.
  mlir::Operation *root;
  const Target &target;
  const ConversionOptions &options;
  const mlir::OperationName probeName;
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
  /// During the commit: the new ops that have yet to be announced, and those
  /// that were announced besides.
  llvm::DenseSet<const void *> madeByPatterns, materialized;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
