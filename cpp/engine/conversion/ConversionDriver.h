//===- ConversionDriver.h - The state of one conversion -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
#define LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H

#include "engine/conversion/Conversion.h"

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
                               public mlir::RewriterBase::Listener {
public:
  ConversionDriver(mlir::Operation *root, const Job &job, const Target &target,
                   const ConversionOptions &options);
  llvm::Expected<Outcome> execute(ConversionResult &result);
  mlir::LogicalResult probe(mlir::ConversionPatternRewriter &rewriter);

  bool isPendingCast(mlir::Operation *op) const override {
    return llvm::isa<mlir::UnrealizedConversionCastOp>(op) &&
           !ownCasts.contains(op);
  }
  bool isLegal(mlir::Operation *op) const {
    return target.classify(op) == Legality::Legal;
  }
  void noteErasedWithUses(mlir::Operation *op) override {
    erasedWithUses[op] = *recorder.current().pattern;
  }
  void noteLeftRoot() override {
    recorder.current().result = Attempt::LeftRoot;
  }
  void noteIrreversible() override { recorder.markIrreversible(); }

  void noteIfCast(mlir::Operation *op) {
    if (llvm::isa<mlir::UnrealizedConversionCastOp>(op))
      ownCasts.insert(op);
  }

  Run run;
  LegalizationRecorder recorder;
  /// The casts of the input, of patterns and of materializations.
  llvm::DenseSet<const void *> ownCasts;
  const Job &job;

private:
  enum class Phase { Listing, Legalizing, Committing };

  std::optional<bool> answer(mlir::Operation *op);
  mlir::LogicalResult apply(unsigned pattern, mlir::Operation *op,
                            llvm::function_ref<mlir::LogicalResult()> body);
  llvm::Error checkBeforeCommit();
  bool mayCommit();
  void convert(ConversionResult &result);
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
    if (!previous.isSet())
      noteIfCast(op);
  }
  void notifyOperationErased(mlir::Operation *op) override {
    job.host.willErase(op);
    discard(op);
    if (!mustRevive)
      return;
    gone.insert(op);
    noteGone(op->getResults());
    gone.insert_range(llvm::make_pointer_range(op->getRegions()));
  }
  void notifyBlockInserted(mlir::Block *block, mlir::Region *previous,
                           mlir::Region::iterator) override {
    if (previous)
      job.host.didMove(block);
  }
  void notifyBlockErased(mlir::Block *block) override {
    job.host.willErase(block);
    if (!mustRevive)
      return;
    gone.insert(block);
    noteGone(block->getArguments());
  }
  void noteGone(mlir::ValueRange values) {
    for (mlir::Value value : values)
      gone.insert(value.getAsOpaquePointer());
  }

  mlir::Operation *root;
  const Target &target;
  const ConversionOptions &options;
  const mlir::OperationName probeName;
  std::function<void(const void *)> didDiscard;
  Phase phase = Phase::Listing;
  mlir::ConversionPatternRewriter *rewriter = nullptr;
  std::optional<ConversionTap> tap;
  llvm::DenseMap<const void *, unsigned> erasedWithUses;
  /// For an analysis: the ops that the driver set out to legalize.
  llvm::DenseSet<mlir::Operation *> listed;
  bool probing = false, userPatternApplied = false;
  /// Handles expire when a pattern erases their IR, which a rollback may bring
  /// back. If there was one, this collects what has gone for good.
  bool mustRevive = false;
  llvm::DenseSet<const void *> gone;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CONVERSIONDRIVER_H
