//===- Tiling.cpp - Tiling and fusion from a pattern ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/library/Library.h"

#include "engine/rewrite/GuardedRewriter.h"
#include "engine/support/Text.h"
#include "interpose/Interpose.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"

using namespace mlir;
using namespace lathe;
using llvm::Error;

namespace {
/// Ops that are built in the IR but that no driver has heard of. MLIR's tiling
/// only adds ops, and may give up half way, so it works on a draft.
class TiledDraft final : RewriterBase::Listener {
public:
  explicit TiledDraft(MLIRContext *context) : builder(context, this) {
    for (StringRef dialect : {"affine", "arith", "scf", "tensor"})
      context->getOrLoadDialect(dialect);
  }
  ~TiledDraft() override {
    SmallVector<Operation *> roots = getRoots();
    for (Operation *op : roots)
      op->dropAllReferences();
    for (Operation *op : roots)
      op->erase();
  }

  /// Inserts the ops through `rewriter`, where they stand. Those that follow
  /// `replaced` go before it.
  Error commit(GuardedRewriter &rewriter, Operation *replaced);

  IRRewriter builder;

private:
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    ops.insert(op);
  }
  void notifyOperationErased(Operation *op) override { ops.remove(op); }

  SmallVector<Operation *> getRoots() const {
    return llvm::filter_to_vector(ops, [&](Operation *op) {
      while ((op = op->getParentOp()))
        if (ops.contains(op))
          return false;
      return true;
    });
  }

  SetVector<Operation *> ops;
};
} // namespace

Error TiledDraft::commit(GuardedRewriter &rewriter, Operation *replaced) {
  SmallVector<Operation *> roots = getRoots(), places;
  computeTopologicalSorting(roots);
  auto nextOldOp = [&](Operation *op) {
    while ((op = op->getNextNode()) && ops.contains(op))
      ;
    return op;
  };
  for (Operation *op : roots) {
    Operation *next = nextOldOp(op);
    places.push_back(!next || next == nextOldOp(replaced) ? replaced : next);
  }
  ops = {roots.begin(), roots.end()};
  for (Operation *op : roots)
    op->remove();
  for (auto [op, place] : llvm::zip_equal(roots, places)) {
    if (Error error = rewriter.insert(op, place->getBlock(), place))
      return error;
    ops.remove(op);
  }
  return Error::success();
}

std::vector<DomainLoop> lathe::getIterationDomain(Operation *op) {
  TiledDraft draft(op->getContext());
  draft.builder.setInsertionPoint(op);
  auto tileable = cast<TilingInterface>(op);
  std::vector<DomainLoop> loops;
  for (auto [range, kind] :
       llvm::zip(tileable.getIterationDomain(draft.builder),
                 tileable.getLoopIteratorTypes()))
    loops.push_back({getConstantIntValue(range.size),
                     kind == utils::IteratorType::reduction});
  return loops;
}

static LogicalResult build(RewriterBase &builder, TilingInterface op,
                           const scf::SCFTileAndFuseOptions &options, bool fuse,
                           Tiled &tiled, SmallVector<Value> &replacements) {
  if (!fuse) {
    auto result = scf::tileUsingSCF(builder, op, options.tilingOptions);
    if (failed(result))
      return failure();
    tiled = {{result->loops.begin(), result->loops.end()}, result->tiledOps};
    replacements = result->replacements;
    return success();
  }
  auto result = scf::tileConsumerAndFuseProducersUsingSCF(builder, op, options);
  if (failed(result))
    return failure();
  tiled = {{result->loops.begin(), result->loops.end()},
           llvm::to_vector(result->tiledAndFusedOps)};
  for (Value value : op->getResults())
    replacements.push_back(result->replacements.lookup(value));
  return success();
}

llvm::Expected<Tiled> lathe::tile(GuardedRewriter &rewriter, Operation *op,
                                  const TilingOptions &options) {
  if (Error error = rewriter.checkRemovable(op))
    return error;

  using Fusion = scf::SCFTileAndFuseOptions;
  using LoopType = scf::SCFTilingOptions::LoopType;
  Fusion fusion;
  fusion.tilingOptions.setTileSizes(options.sizes)
      .setInterchange(options.interchange)
      .setLoopType(options.parallel ? LoopType::ForallOp : LoopType::ForOp);
  fusion.setFusionControlFn(
      [&](tensor::ExtractSliceOp, OpResult value,
          bool isDestination) -> std::optional<Fusion::ControlFnResult> {
        if ((isDestination && !options.fuseDestinations) ||
            !llvm::is_contained(options.producers, value.getOwner()))
          return std::nullopt;
        return Fusion::ControlFnResult();
      });

  TiledDraft draft(op->getContext());
  Tiled tiled;
  SmallVector<Value> replacements;
  LogicalResult built = failure();
  const char *assertion = trapAssertions([&] {
    built = build(draft.builder, cast<TilingInterface>(op), fusion,
                  !options.producers.empty() && op->getNumResults(), tiled,
                  replacements);
  });
  if (failed(built))
    return misuse(
        "MLIR cannot tile " + describe(op) + " by these sizes" +
        (assertion ? ": it asserted `" + std::string(assertion) + "`" : ""));
  // MLIR may have found a static shape for a dynamic result.
  draft.builder.setInsertionPointAfter(op);
  for (auto [value, type] : llvm::zip(replacements, op->getResultTypes()))
    if (value.getType() != type)
      value = tensor::CastOp::create(draft.builder, op->getLoc(), type, value);
  if (Error error = draft.commit(rewriter, op))
    return error;
  if (Error error = rewriter.replaceOp(op, replacements))
    return error;
  return tiled;
}
