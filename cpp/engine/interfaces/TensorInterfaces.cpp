//===- TensorInterfaces.cpp - Tiling and bufferization --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/interfaces/AskedOp.h"
#include "engine/support/Text.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"

using namespace mlir;
using namespace lathe;

using Indices = SmallVector<OpFoldResult>;

static Indices toIndices(Builder &builder, const Datum &list) {
  return llvm::map_to_vector(list.items(), [&](const Datum &index) {
    auto value = index.as<Value>();
    return value ? OpFoldResult(value)
                 : OpFoldResult(builder.getIndexAttr(index.as<int64_t>()));
  });
}

namespace {
struct TileableOp : AskedOp<TileableOp, TilingInterface> {
  using AskedOp::AskedOp;
  using Tile = ArrayRef<OpFoldResult>;

  /// Sets `offsets` and `sizes` to the tile that a hook returns.
  template <typename... More>
  LogicalResult findTile(SmallVectorImpl<OpFoldResult> &offsets,
                         SmallVectorImpl<OpFoldResult> &sizes, StringRef hook,
                         OpBuilder &b, const More &...more) {
    Datum answer = build(hook, b, more...);
    if (answer.isNone())
      return failure();
    offsets = toIndices(b, answer[0]);
    sizes = toIndices(b, answer[1]);
    return success();
  }

  static FailureOr<TilingResult> toTilingResult(const Datum &answer) {
    if (answer.isNone())
      return failure();
    return TilingResult{answer[0].asListOf<Operation *>(),
                        answer[1].asListOf<Value>(),
                        answer[2].asListOf<Operation *>()};
  }

  SmallVector<utils::IteratorType> getLoopIteratorTypes() {
    return llvm::map_to_vector(ask("get_loop_iterator_types").asListOf<bool>(),
                               [](bool reduces) {
                                 return reduces ? utils::IteratorType::reduction
                                                : utils::IteratorType::parallel;
                               });
  }

  SmallVector<Range> getIterationDomain(OpBuilder &b) {
    // MLIR cannot be told of a failure here. It learns of it at the first tile.
    SmallVector<Range> domain;
    for (OpFoldResult size : toIndices(b, build("get_iteration_domain", b)))
      domain.push_back({b.getIndexAttr(0), size, b.getIndexAttr(1)});
    return domain;
  }

  FailureOr<TilingResult> getTiledImplementation(OpBuilder &b, Tile offsets,
                                                 Tile sizes) {
    return toTilingResult(build("get_tiled_implementation", b, offsets, sizes));
  }

  LogicalResult getResultTilePosition(OpBuilder &b, unsigned result,
                                      Tile offsets, Tile sizes,
                                      Indices &resultOffsets,
                                      Indices &resultSizes) {
    return findTile(resultOffsets, resultSizes, "get_result_tile_position", b,
                    result, offsets, sizes);
  }

  FailureOr<TilingResult> generateResultTileValue(OpBuilder &b, unsigned result,
                                                  Tile offsets, Tile sizes) {
    return toTilingResult(
        build("generate_result_tile_value", b, result, offsets, sizes));
  }

  LogicalResult getIterationDomainTileFromResultTile(
      OpBuilder &b, unsigned result, Tile offsets, Tile sizes,
      SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) {
    return findTile(loopOffsets, loopSizes,
                    "get_iteration_domain_tile_from_result_tile", b, result,
                    offsets, sizes);
  }

  LogicalResult getIterationDomainTileFromOperandTiles(
      OpBuilder &b, ArrayRef<unsigned> operands, ArrayRef<Indices> offsets,
      ArrayRef<Indices> sizes, SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) {
    return findTile(loopOffsets, loopSizes,
                    "get_iteration_domain_tile_from_operand_tiles", b, operands,
                    offsets, sizes);
  }

  FailureOr<TilingResult> getTiledImplementationFromOperandTiles(
      OpBuilder &b, ArrayRef<unsigned> operands, ArrayRef<Indices> offsets,
      ArrayRef<Indices> sizes) {
    return toTilingResult(build("get_tiled_implementation_from_operand_tiles",
                                b, operands, offsets, sizes));
  }

  LogicalResult generateScalarImplementation(OpBuilder &b, Location,
                                             ValueRange indices) {
    return success(
        build("generate_scalar_implementation", b, indices).as<bool>());
  }
};

struct BufferizableOp
    : AskedOp<BufferizableOp, bufferization::BufferizableOpInterface> {
  using AskedOp::AskedOp;
  using State = const bufferization::AnalysisState &;

  /// True is the safe answer for a hook that broke.
  bool mayAccess(StringRef hook, OpOperand &operand) {
    Datum answer = ask(hook, operand.getOperandNumber());
    return answer.isNone() || answer.as<bool>();
  }
  bool bufferizesToMemoryRead(OpOperand &operand, State) {
    return mayAccess("bufferizes_to_memory_read", operand);
  }
  bool bufferizesToMemoryWrite(OpOperand &operand, State) {
    return mayAccess("bufferizes_to_memory_write", operand);
  }

  bool bufferizesToAllocation(Value value) {
    auto result = dyn_cast<OpResult>(value);
    return result &&
           ask("bufferizes_to_allocation", result.getResultNumber()).as<bool>();
  }

  /// Each comes with whether it is the very same buffer.
  bufferization::AliasingValueList getAliasingValues(OpOperand &operand,
                                                     State) {
    using bufferization::BufferRelation;
    bufferization::AliasingValueList aliases;
    Datum answer = ask("get_aliasing_values", operand.getOperandNumber());
    for (const Datum &alias : answer.items())
      aliases.addAlias({alias[0].as<Value>(), alias[1].as<bool>()
                                                  ? BufferRelation::Equivalent
                                                  : BufferRelation::Unknown});
    return aliases;
  }

  LogicalResult bufferize(RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &options,
                          bufferization::BufferizationState &state) {
    SmallVector<Value> operands = getOperation()->getOperands();
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer =
          bufferization::getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    rewriter.setInsertionPoint(*this);
    Datum answer = build("bufferize", rewriter, operands);
    if (answer.isNone())
      return failure();
    bufferization::replaceOpWithBufferizedValues(rewriter, *this,
                                                 answer.asListOf<Value>());
    return success();
  }
};
} // namespace

llvm::Expected<SmallVector<Operation *>>
lathe::fuseConsumer(Operation *consumer, ArrayRef<Operation *> loops) {
  struct : RewriterBase::Listener {
    void notifyMatchFailure(Location loc,
                            function_ref<void(Diagnostic &)> give) override {
      Diagnostic diagnostic(loc, DiagnosticSeverity::Remark);
      give(diagnostic);
      reason = diagnostic.str();
    }
    std::string reason = "it does not take such tiles";
  } listener;
  IRRewriter rewriter(consumer->getContext(), &listener);
  auto nest = llvm::map_to_vector(loops, llvm::CastTo<LoopLikeOpInterface>);
  auto fused = scf::tileAndFuseConsumer(rewriter, consumer, nest);
  if (failed(fused))
    return misuse(listener.reason);
  auto made = llvm::to_vector_of<Operation *>(nest);
  made.push_back(fused->tiledOps.front());
  return made;
}

std::vector<Attachable> lathe::getTensorInterfaces() {
  return {BufferizableOp::row(), TileableOp::row()};
}
