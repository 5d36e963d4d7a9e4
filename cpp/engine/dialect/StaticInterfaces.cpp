//===- StaticInterfaces.cpp - Interfaces with static methods --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A static method is not told which op it is asked about, so ops cannot share
// one. The Python side gives each name a slot, which has a function of its own.

#include "engine/dialect/OpTraits.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

using namespace mlir;
using namespace lathe;

namespace {
template <auto Method, size_t Size, typename = decltype(Method)>
class Slots;

/// `Size` functions, each of which calls `Method` with one name. It is the same
/// for all the contexts of the process.
template <auto Method, size_t Size, typename Result, typename... Arguments>
class Slots<Method, Size, Result (*)(const std::string &, Arguments...)> {
  template <size_t Slot>
  static Result call(Arguments... arguments) {
    return Method(names[Slot], arguments...);
  }

  template <size_t... Slot>
  static auto select(size_t slot, std::index_sequence<Slot...>) {
    static constexpr Result (*functions[])(Arguments...) = {call<Slot>...};
    return functions[slot];
  }

  static inline std::array<std::string, Size> names;

public:
  static auto bind(size_t slot, StringRef name) {
    if (names.at(slot).empty())
      names[slot] = name.str();
    return select(slot, std::make_index_sequence<Size>());
  }
};
} // namespace

[[gnu::noinline]] static bool
areCompatibleResults(const std::string &name, TypeRange lhs, TypeRange rhs) {
  if (lhs == rhs)
    return true;
  MLIRContext *context = (lhs.empty() ? rhs : lhs).front().getContext();
  return lookupDefinition(OperationName(name, context))
      ->origin
      ->ask("is_compatible_return_types", context, {Datum(lhs), Datum(rhs)})
      .as<bool>();
}

/// To refine `types` is to check them against those that are inferred.
template <bool Refines>
[[gnu::noinline]] static LogicalResult
infer(const std::string &name, MLIRContext *context,
      std::optional<Location> loc, ValueRange operands,
      DictionaryAttr attributes, OpaqueProperties properties, RegionRange,
      SmallVectorImpl<Type> &types) {
  OperationState state(loc.value_or(UnknownLoc::get(context)), name);
  const OpDefinition &definition = *lookupDefinition(state.name);
  state.addOperands(operands);
  if (attributes)
    state.addAttributes(attributes.getValue());
  copyProperties(definition, properties, state.attributes);
  if (failed(inferFromDefinition(definition, state)))
    return emitOptionalError(loc, "cannot infer the result types of '", name,
                             "'");
  if (!Refines)
    types.append(state.types);
  else if (!areCompatibleResults(name, state.types, types))
    return emitOptionalError(loc, "'", name, "' op has the result types (",
                             types, "), but (", state.types, ") are inferred");
  return success();
}

static void addInference(mlir::detail::InterfaceMap &map,
                         const OpDefinition &definition) {
  unsigned slot = definition.traits.at("InferTypeOpInterface");
  addBlankModel<InferTypeOpInterface>(map) = {
      Slots<infer<false>, 1024>::bind(slot, definition.name),
      Slots<infer<true>, 1024>::bind(slot, definition.name),
      Slots<areCompatibleResults, 1024>::bind(slot, definition.name)};
}

[[gnu::noinline]] static bool canCast(const std::string &name, TypeRange inputs,
                                      TypeRange outputs) {
  if (outputs.empty())
    return false;
  MLIRContext *context = outputs.front().getContext();
  return lookupDefinition(OperationName(name, context))
      ->origin->allows("are_cast_compatible", context,
                       {Datum(inputs), Datum(outputs)});
}

static void addCast(mlir::detail::InterfaceMap &map,
                    const OpDefinition &definition) {
  addBlankModel<CastOpInterface>(map) = {Slots<canCast, 256>::bind(
      definition.traits.at("CastOpInterface"), definition.name)};
}

namespace {
struct NamingOp : DefinedOp<NamingOp, OpAsmOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  /// Gives `values` the names that a hook returns, unless they are None.
  void setNames(ValueRange values, OpAsmSetValueNameFn setName, StringRef hook,
                ArrayRef<Datum> arguments) {
    Datum names = getDefinition().origin->ask(hook, getOperation(), arguments);
    for (auto [value, name] : llvm::zip(values, names.items()))
      if (!name.isNone())
        setName(value, name.as<std::string>());
  }

  void getAsmResultNames(OpAsmSetValueNameFn setName) {
    setNames((*this)->getResults(), setName, "get_asm_result_names",
             {getOperation()});
  }

  void getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
    if (!region.empty())
      setNames(region.getArguments(), setName, "get_asm_block_argument_names",
               {getOperation(), &region});
  }
};
} // namespace

static StringRef getDefaultDialect(const std::string &name) { return name; }

static void addNaming(mlir::detail::InterfaceMap &map,
                      const OpDefinition &definition) {
  addModel<OpAsmOpInterface, NamingOp>(map, definition);
  if (definition.defaultDialect)
    map.lookup<OpAsmOpInterface>()->getDefaultDialect =
        Slots<getDefaultDialect, 256>::bind(
            definition.traits.at("OpAsmOpInterface"),
            definition.defaultDialect);
}

std::vector<NativeTrait> lathe::getStaticInterfaces() {
  return {
      {"CastOpInterface", TypeID::get<CastOpInterface>(), addCast,
       mlir::impl::verifyCastInterfaceOp, nullptr,
       mlir::impl::foldCastInterfaceOp},
      {"InferTypeOpInterface", TypeID::get<InferTypeOpInterface>(),
       addInference},
      {"OpAsmOpInterface", TypeID::get<OpAsmOpInterface>(), addNaming},
  };
}
