//===- OpTraits.cpp - Traits and interfaces of defined ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpTraits.h"

#include "engine/dialect/DefinedOp.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace lathe;

static MemoryEffects::Effect *getNativeEffect(Effect effect) {
  switch (effect) {
  case Effect::Read:
    return MemoryEffects::Read::get();
  case Effect::Write:
    return MemoryEffects::Write::get();
  case Effect::Allocate:
    return MemoryEffects::Allocate::get();
  case Effect::Free:
    return MemoryEffects::Free::get();
  }
  llvm_unreachable("unknown effect");
}

namespace {
struct PlainOp
    : DefinedOp<PlainOp, MemoryEffectOpInterface::Trait,
                ConditionallySpeculatable::Trait, SymbolOpInterface::Trait,
                DestinationStyleOpInterface::Trait, RegionKindInterface::Trait,
                OpTrait::HasOnlyGraphRegion> {
  using DefinedOp::DefinedOp;
  using HasOnlyGraphRegion::getRegionKind;
  using HasOnlyGraphRegion::hasSSADominance;

  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    Operation *op = getOperation();
    const OpDefinition &definition = getDefinition();
    for (auto [kind, field] : definition.effects) {
      MemoryEffects::Effect *effect = getNativeEffect(kind);
      if (!field) {
        effects.emplace_back(effect);
        continue;
      }
      auto [start, size] = definition.getSegment(op, *field);
      for (unsigned i = start; i < start + size; ++i) {
        if (field->kind == FieldKind::Operand)
          effects.emplace_back(effect, &op->getOpOperand(i));
        else
          effects.emplace_back(effect, op->getOpResult(i));
      }
    }
    for (OpOperand *buffer : getBuffers()) {
      effects.emplace_back(MemoryEffects::Read::get(), buffer);
      if (cast<DestinationStyleOpInterface>(op).isDpsInit(buffer))
        effects.emplace_back(MemoryEffects::Write::get(), buffer);
    }
  }

  /// The memrefs of an op in destination style. What its traits say of effects
  /// is meant for tensors.
  SmallVector<OpOperand *> getBuffers() {
    SmallVector<OpOperand *> buffers;
    if (getOperation()->getName().hasInterface<DestinationStyleOpInterface>())
      for (OpOperand &operand : getOperation()->getOpOperands())
        if (isa<BaseMemRefType>(operand.get().getType()))
          buffers.push_back(&operand);
    return buffers;
  }

  Speculation::Speculatability getSpeculatability() {
    Operation *op = getOperation();
    if (!getBuffers().empty() ||
        !getDefinition().origin->allows("is_speculatable", op, Datum{op}))
      return Speculation::NotSpeculatable;
    return op->hasTrait<OpTrait::RecursivelySpeculatableImplTrait>()
               ? Speculation::RecursivelySpeculatable
               : Speculation::Speculatable;
  }

  bool isDeclaration() {
    Region *body = getDefinition().regionFor(*this, "callable");
    return body && body->empty();
  }

  MutableOperandRange getDpsInitsMutable() {
    return operandsFor("destinations");
  }
};
} // namespace

static LogicalResult verifyParent(Operation *op) {
  ArrayRef<StringAttr> parents = definitionOf(op).namesFor("parents");
  Operation *parent = op->getParentOp();
  if (parent && llvm::is_contained(parents, parent->getName().getIdentifier()))
    return success();
  InFlightDiagnostic error = op->emitOpError("expects parent op ");
  llvm::interleave(
      parents, [&](StringAttr name) { error << "'" << name.getValue() << "'"; },
      [&] { error << " or "; });
  return error;
}

static LogicalResult verifySingleBlock(Operation *op) {
  for (Region &region : op->getRegions())
    if (!region.empty() && !region.hasOneBlock())
      return op->emitOpError("expects region #")
             << region.getRegionNumber() << " to have 0 or 1 blocks";
  return success();
}

static LogicalResult verifyImplicitTerminator(Operation *op) {
  StringAttr name = definitionOf(op).getImplicitTerminator();
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (block.empty() || block.back().getName().getIdentifier() != name)
        return op->emitOpError("expects region #")
               << region.getRegionNumber() << " to end with '"
               << name.getValue() << "'";
  return success();
}

static std::vector<NativeTrait> makeTable() {
  using namespace OpTrait;
  TypeID none = TypeID::get<void>();
  std::vector<NativeTrait> table = {
      {"AffineScope", TypeID::get<AffineScope>()},
      {"AlwaysSpeculatable", TypeID::get<AlwaysSpeculatableImplTrait>()},
      {"AttrSizedOperandSegments", TypeID::get<AttrSizedOperandSegments>()},
      {"AttrSizedResultSegments", TypeID::get<AttrSizedResultSegments>()},
      {"AutomaticAllocationScope", TypeID::get<AutomaticAllocationScope>()},
      {"Commutative", TypeID::get<IsCommutative>(), nullptr, nullptr, nullptr,
       OpTrait::impl::foldCommutative},
      {"ConditionallySpeculatable", TypeID::get<ConditionallySpeculatable>(),
       addModel<ConditionallySpeculatable, PlainOp>},
      {"ConstantLike", TypeID::get<ConstantLike>()},
      {"DestinationStyleOpInterface",
       TypeID::get<DestinationStyleOpInterface>(),
       addModel<DestinationStyleOpInterface, PlainOp>, nullptr,
       mlir::detail::verifyDestinationStyleOpInterface},
      {"Elementwise", TypeID::get<Elementwise>(), nullptr,
       OpTrait::impl::verifyElementwise},
      {"HasOnlyGraphRegion", TypeID::get<HasOnlyGraphRegion>(),
       addModel<RegionKindInterface, PlainOp>},
      {"HasParent", none, nullptr, verifyParent},
      {"IsolatedFromAbove", TypeID::get<IsIsolatedFromAbove>(), nullptr,
       nullptr, OpTrait::impl::verifyIsIsolatedFromAbove},
      {"MemoryEffectOpInterface", TypeID::get<MemoryEffectOpInterface>(),
       addModel<MemoryEffectOpInterface, PlainOp>},
      {"NoRegionArguments", TypeID::get<NoRegionArguments>(), nullptr,
       OpTrait::impl::verifyNoRegionArguments},
      {"NoTerminator", TypeID::get<NoTerminator>()},
      {"RecursiveMemoryEffects", TypeID::get<HasRecursiveMemoryEffects>()},
      {"RecursivelySpeculatable",
       TypeID::get<RecursivelySpeculatableImplTrait>()},
      {"SameOperandsAndResultElementType",
       TypeID::get<SameOperandsAndResultElementType>(), nullptr,
       OpTrait::impl::verifySameOperandsAndResultElementType},
      {"SameOperandsAndResultShape", TypeID::get<SameOperandsAndResultShape>(),
       nullptr, OpTrait::impl::verifySameOperandsAndResultShape},
      {"SameOperandsAndResultType", TypeID::get<SameOperandsAndResultType>()},
      {"SameOperandsElementType", TypeID::get<SameOperandsElementType>(),
       nullptr, OpTrait::impl::verifySameOperandsElementType},
      {"SameOperandsShape", TypeID::get<SameOperandsShape>(), nullptr,
       OpTrait::impl::verifySameOperandsShape},
      {"SameTypeOperands", TypeID::get<SameTypeOperands>()},
      {"Scalarizable", TypeID::get<Scalarizable>()},
      {"SingleBlock", TypeID::get<SingleBlock>(), nullptr, verifySingleBlock},
      {"SingleBlockImplicitTerminator", none, nullptr, nullptr,
       verifyImplicitTerminator},
      {"Symbol", TypeID::get<SymbolOpInterface>(),
       addModel<SymbolOpInterface, PlainOp>,
       SymbolOpInterface::Trait<PlainOp>::verifyTrait},
      {"SymbolTable", TypeID::get<OpTrait::SymbolTable>(), nullptr, nullptr,
       mlir::detail::verifySymbolTable},
      {"Tensorizable", TypeID::get<Tensorizable>()},
      {"Terminator", TypeID::get<IsTerminator>(), nullptr,
       OpTrait::impl::verifyIsTerminator},
      {"Vectorizable", TypeID::get<Vectorizable>()},
  };
  for (auto getPart :
       {getCallInterfaces, getControlFlowInterfaces, getStaticInterfaces})
    llvm::append_range(table, getPart());
  return table;
}

static ArrayRef<NativeTrait> getTable() {
  static const std::vector<NativeTrait> table = makeTable();
  return table;
}

bool lathe::hasTrait(Operation *op, StringRef name) {
  if (name == "NoMemoryEffect") {
    auto effects = dyn_cast<MemoryEffectOpInterface>(op);
    return effects && effects.hasNoEffect();
  }
  return llvm::any_of(getTable(), [&](const NativeTrait &trait) {
    return trait.name == name && (op->getName().hasTrait(trait.id) ||
                                  op->getName().hasInterface(trait.id));
  });
}

std::vector<NativeTrait>
lathe::getNativeTraits(const OpDefinition &definition) {
  std::vector<NativeTrait> traits;
  for (const NativeTrait &trait : getTable())
    if (definition.hasTrait(trait.name))
      traits.push_back(trait);
  return traits;
}
