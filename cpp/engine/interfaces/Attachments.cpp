//===- Attachments.cpp - Interfaces that are given to any op --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/interfaces/AskedOp.h"
#include "engine/support/Text.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

namespace {
/// MLIR frees a model without destroying it, so the dialect keeps the hooks.
struct Attachments : DialectInterface::Base<Attachments> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Attachments)
  explicit Attachments(Dialect *dialect) : Base(dialect) {}

  DenseMap<std::pair<OperationName, TypeID>, std::shared_ptr<Origin>> origins;
};

struct EffectfulOp : AskedOp<EffectfulOp, MemoryEffectOpInterface> {
  using AskedOp::AskedOp;

  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    using namespace MemoryEffects;
    // In the order of Python's `Resource`.
    SideEffects::Resource *resources[] = {
        SideEffects::DefaultResource::get(),
        transform::TransformMappingResource::get(),
        transform::PayloadIRResource::get()};
    Datum answer = ask("get_effects");
    if (answer.isNone())
      effects.append({Read::get(), Write::get()});
    for (const Datum &effect : answer.items()) {
      auto *kind = getNativeEffect(lathe::Effect(effect[0].as<int64_t>()));
      auto *resource = resources[effect[1].as<int64_t>()];
      // None, a result, or the number of an operand.
      const Datum &target = effect[2];
      if (target.isNone())
        effects.emplace_back(kind, resource);
      else if (auto result = target.as<Value>())
        effects.emplace_back(kind, cast<OpResult>(result), resource);
      else
        effects.emplace_back(
            kind, &getOperation()->getOpOperand(target.as<int64_t>()),
            resource);
    }
  }
};

struct DestinationOp : AskedOp<DestinationOp, DestinationStyleOpInterface> {
  using AskedOp::AskedOp;

  MutableOperandRange getDpsInitsMutable() {
    auto numbers = ask("get_dps_inits").asListOf<int64_t>();
    return {*this, numbers.empty() ? 0 : unsigned(numbers.front()),
            unsigned(numbers.size())};
  }
};

struct ViewOp : AskedOp<ViewOp, ViewLikeOpInterface> {
  using AskedOp::AskedOp;

  Value getViewSource() {
    auto source = ask("get_view_source").as<Value>();
    // MLIR cannot be told that there is none.
    return source || !getOperation()->getNumOperands()
               ? source
               : getOperation()->getOperand(0);
  }
};

/// A range crosses as smin, smax, umin and umax in decimal, for any width.
struct RangedOp : AskedOp<RangedOp, InferIntRangeInterface> {
  using AskedOp::AskedOp;

  void inferResultRanges(ArrayRef<ConstantIntRanges> operands,
                         SetIntRangeFn setRange) {
    Datum::List given;
    for (const ConstantIntRanges &range : operands) {
      Datum::List bounds;
      if (range.umin().getBitWidth())
        for (auto [i, bound] : llvm::enumerate(std::array{
                 range.smin(), range.smax(), range.umin(), range.umax()}))
          bounds.push_back(llvm::toString(bound, 10, /*Signed=*/i < 2));
      given.push_back(bounds);
    }
    Datum answer = ask("infer_result_ranges", given);
    for (OpResult result : getOperation()->getResults()) {
      SmallVector<APInt, 4> bounds;
      unsigned width = ConstantIntRanges::getStorageBitwidth(result.getType());
      if (!answer.isNone())
        for (const Datum &bits : answer[result.getResultNumber()].items())
          bounds.emplace_back(width, bits.as<std::string>(), 10);
      if (!bounds.empty())
        setRange(result, {bounds[2], bounds[3], bounds[0], bounds[1]});
      else if (auto all = IntegerValueRange::getMaxRange(result);
               !all.isUninitialized())
        setRange(result, all.getValue());
    }
  }
};
} // namespace

static const Attachable &findAttachable(StringRef name) {
  static const std::vector<Attachable> table = [] {
    std::vector<Attachable> rows = {DestinationOp::row(), EffectfulOp::row(),
                                    RangedOp::row(), ViewOp::row()};
    llvm::append_range(rows, getTensorInterfaces());
    llvm::append_range(rows, getTransformInterfaces());
    return rows;
  }();
  auto row = llvm::find_if(table, [&](auto &row) { return row.name == name; });
  assert(row != table.end() && "no such interface can be attached");
  return *row;
}

llvm::Error lathe::attachInterface(RegisteredOperationName name,
                                   StringRef interface,
                                   std::shared_ptr<Origin> origin) {
  Dialect &dialect = name.getDialect();
  if (!dialect.getRegisteredInterface<Attachments>())
    dialect.addInterfaces<Attachments>();
  auto &origins = dialect.getRegisteredInterface<Attachments>()->origins;

  const Attachable &row = findAttachable(interface);
  // C++ code calls the methods of its own ops directly.
  if (name.hasInterface(row.id) && !origins.contains({name, row.id}) &&
      !lookupDefinition(name))
    return misuse("'" + name.getStringRef() + "' has " + interface +
                  " already, in C++");
  origins[{name, row.id}] = std::move(origin);
  row.setModel(name);
  return llvm::Error::success();
}

bool lathe::hasInterface(OperationName name, StringRef interface) {
  return name.hasInterface(findAttachable(interface).id);
}

const Origin &lathe::attachedOrigin(Operation *op, TypeID interface) {
  return *op->getDialect()->getRegisteredInterface<Attachments>()->origins.at(
      {op->getName(), interface});
}
