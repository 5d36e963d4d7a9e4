//===- StaticInterfaces.cpp - Interfaces with static methods --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A static method is not told which op it is asked about, so ops cannot share
// one. Each name takes a slot, and each slot has instances of the templates.

#include "engine/dialect/DefinedOp.h"
#include "engine/dialect/Format.h"
#include "engine/dialect/OpInference.h"
#include "engine/dialect/OpTraits.h"
#include "engine/support/Text.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#include <mutex>

using namespace mlir;
using namespace lathe;

namespace {
/// Numbers names, for all the contexts of the process.
template <size_t Size>
class Slots {
public:
  static constexpr auto all = std::make_index_sequence<Size>();

  /// Returns nothing if the name is new and no slot is left.
  std::optional<size_t> take(StringRef name) {
    std::lock_guard lock(mutex);
    size_t slot = llvm::find_if(names,
                                [&](const std::string &taken) {
                                  return taken.empty() || taken == name;
                                }) -
                  names.begin();
    if (slot == Size)
      return std::nullopt;
    if (names[slot].empty())
      names[slot] = name.str();
    return slot;
  }

  StringRef operator[](size_t slot) const { return names[slot]; }

private:
  std::mutex mutex;
  std::array<std::string, Size> names;
};
} // namespace

static Slots<1024> inferringOps;
static Slots<256> castOps, defaultDialects;

static const OpDefinition &definitionNamed(StringRef name,
                                           MLIRContext *context) {
  return *lookupDefinition(OperationName(name, context));
}

/// Returns null if both ranges are empty.
static MLIRContext *contextOf(TypeRange lhs, TypeRange rhs) {
  TypeRange types = lhs.empty() ? rhs : lhs;
  return types.empty() ? nullptr : types.front().getContext();
}

//===----------------------------------------------------------------------===//
// InferTypeOpInterface
//===----------------------------------------------------------------------===//

/// With `refine`, checks `types` instead of setting them.
[[gnu::noinline]] static LogicalResult
infer(size_t slot, bool refine, MLIRContext *context,
      std::optional<Location> loc, ValueRange operands,
      DictionaryAttr attributes, OpaqueProperties properties,
      SmallVectorImpl<Type> &types) {
  OperationState state(loc.value_or(UnknownLoc::get(context)),
                       inferringOps[slot]);
  const OpDefinition &definition = *lookupDefinition(state.name);
  state.addOperands(operands);
  if (attributes)
    state.addAttributes(attributes.getValue());
  copyProperties(definition, properties, state.attributes);
  if (failed(inferFromDefinition(definition, state)))
    return emitOptionalError(loc, "cannot infer the result types of '",
                             definition.name, "'");
  if (!refine) {
    types.append(state.types);
    return success();
  }
  if (areCompatibleResults(definition, state.location, state.types, types))
    return success();
  return emitOptionalError(loc, "'", definition.name,
                           "' op has the result types (", types, "), but (",
                           state.types, ") are inferred");
}

template <size_t Slot, bool Refine>
static LogicalResult inferAt(MLIRContext *context, std::optional<Location> loc,
                             ValueRange operands, DictionaryAttr attributes,
                             OpaqueProperties properties, RegionRange,
                             SmallVectorImpl<Type> &types) {
  return infer(Slot, Refine, context, loc, operands, attributes, properties,
               types);
}

[[gnu::noinline]] static bool areCompatible(TypeRange lhs, TypeRange rhs,
                                            size_t slot) {
  MLIRContext *context = contextOf(lhs, rhs);
  return !context ||
         areCompatibleResults(definitionNamed(inferringOps[slot], context),
                              UnknownLoc::get(context), lhs, rhs);
}

template <size_t Slot>
static bool areCompatibleAt(TypeRange lhs, TypeRange rhs) {
  return areCompatible(lhs, rhs, Slot);
}

template <size_t... Slot>
static InferTypeOpInterface::Concept
getInferenceAt(size_t slot, std::index_sequence<Slot...>) {
  static constexpr InferTypeOpInterface::Concept models[] = {
      {inferAt<Slot, false>, inferAt<Slot, true>, areCompatibleAt<Slot>}...};
  return models[slot];
}

/// Builders, parsers and rules infer without the interface too, so an op does
/// without it when the slots have run out.
static void addInference(mlir::detail::InterfaceMap &map,
                         const OpDefinition &definition) {
  if (std::optional<size_t> slot = inferringOps.take(definition.name))
    addBlankModel<InferTypeOpInterface>(map) =
        getInferenceAt(*slot, inferringOps.all);
}

//===----------------------------------------------------------------------===//
// CastOpInterface
//===----------------------------------------------------------------------===//

static bool canCast(const OpDefinition &definition, Location loc,
                    TypeRange inputs, TypeRange outputs) {
  return definition.origin->allows(
      "are_cast_compatible", loc,
      {Datum::listOf(inputs), Datum::listOf(outputs)});
}

[[gnu::noinline]] static bool canCast(TypeRange inputs, TypeRange outputs,
                                      size_t slot) {
  MLIRContext *context = contextOf(inputs, outputs);
  return context && canCast(definitionNamed(castOps[slot], context),
                            UnknownLoc::get(context), inputs, outputs);
}

template <size_t Slot>
static bool canCastAt(TypeRange inputs, TypeRange outputs) {
  return canCast(inputs, outputs, Slot);
}

template <size_t... Slot>
static CastOpInterface::Concept getCastAt(size_t slot,
                                          std::index_sequence<Slot...>) {
  static constexpr CastOpInterface::Concept models[] = {{canCastAt<Slot>}...};
  return models[slot];
}

static void addCast(mlir::detail::InterfaceMap &map,
                    const OpDefinition &definition) {
  addBlankModel<CastOpInterface>(map) =
      getCastAt(*castOps.take(definition.name), castOps.all);
}

static LogicalResult verifyCast(Operation *op) {
  if (op->getNumResults() &&
      canCast(definitionOf(op), op->getLoc(), op->getOperandTypes(),
              op->getResultTypes()))
    return success();
  return op->emitOpError("cannot cast (")
         << op->getOperandTypes() << ") to (" << op->getResultTypes() << ")";
}

//===----------------------------------------------------------------------===//
// OpAsmOpInterface
//===----------------------------------------------------------------------===//

/// Gives `values` the names that a hook returns, where they are not None.
static void setNames(Operation *op, StringRef hook, ArrayRef<Datum> arguments,
                     ValueRange values, OpAsmSetValueNameFn setName) {
  if (!definitionOf(op).origin->has(hook))
    return;
  Datum names = askWhilePrinting(op, hook, arguments);
  for (auto [value, name] : llvm::zip(values, names.items()))
    if (!name.isNone())
      setName(value, name.as<std::string>());
}

namespace {
struct NamingOp : DefinedOp<NamingOp, OpAsmOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  void getAsmResultNames(OpAsmSetValueNameFn setName) {
    Operation *op = getOperation();
    setNames(op, "get_asm_result_names", Datum{op}, op->getResults(), setName);
  }

  void getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
    Operation *op = getOperation();
    if (!region.empty())
      setNames(op, "get_asm_block_argument_names", {{op}, {&region}},
               region.getArguments(), setName);
  }
};
} // namespace

template <size_t Slot>
static StringRef getDefaultDialect() {
  return defaultDialects[Slot];
}

template <size_t... Slot>
static auto getDefaultDialectAt(size_t slot, std::index_sequence<Slot...>) {
  static constexpr StringRef (*getters[])() = {getDefaultDialect<Slot>...};
  return getters[slot];
}

static void addNaming(mlir::detail::InterfaceMap &map,
                      const OpDefinition &definition) {
  addModel<OpAsmOpInterface, NamingOp>(map, definition);
  for (StringAttr dialect : definition.namesFor("default_dialect"))
    map.lookup<OpAsmOpInterface>()->getDefaultDialect = getDefaultDialectAt(
        *defaultDialects.take(dialect), defaultDialects.all);
}

llvm::Error lathe::reserveStaticMethods(const OpDefinition &definition) {
  if (definition.hasTrait("CastOpInterface") && !castOps.take(definition.name))
    return misuse("a process can have " + Twine(castOps.all.size()) +
                  " differently named ops with CastOpInterface, and no more");
  for (StringAttr dialect : definition.namesFor("default_dialect"))
    if (!defaultDialects.take(dialect))
      return misuse("a process can have " + Twine(defaultDialects.all.size()) +
                    " different default dialects, and no more");
  return llvm::Error::success();
}

std::vector<NativeTrait> lathe::getStaticInterfaces() {
  return {
      {"CastOpInterface", TypeID::get<CastOpInterface>(), addCast, verifyCast,
       nullptr, mlir::impl::foldCastInterfaceOp},
      {"InferTypeOpInterface", TypeID::get<InferTypeOpInterface>(),
       addInference},
      {"OpAsmOpInterface", TypeID::get<OpAsmOpInterface>(), addNaming},
  };
}
