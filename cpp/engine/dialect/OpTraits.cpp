//===- OpTraits.cpp - Traits and interfaces of defined ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpTraits.h"

#include "mlir/IR/RegionKindInterface.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

MemoryEffects::Effect *lathe::getNativeEffect(Effect effect) {
  MemoryEffects::Effect *all[] = {
      MemoryEffects::Read::get(), MemoryEffects::Write::get(),
      MemoryEffects::Allocate::get(), MemoryEffects::Free::get()};
  return all[unsigned(effect)];
}

std::string lathe::either(ArrayRef<StringAttr> names) {
  return "'" + llvm::join(llvm::to_vector_of<StringRef>(names), "' or '") + "'";
}

namespace {
struct PlainOp
    : DefinedOp<PlainOp, MemoryEffectOpInterface::Trait,
                ConditionallySpeculatable::Trait, SymbolOpInterface::Trait,
                DestinationStyleOpInterface::Trait, RegionKindInterface::Trait,
                OpTrait::HasOnlyGraphRegion, OpTrait::NoTerminator> {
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
        !getDefinition().origin->allows("is_speculatable", op, {op}))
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
  ArrayRef<StringAttr> parents = definitionOf(op).parents;
  Operation *parent = op->getParentOp();
  if (parent && llvm::is_contained(parents, parent->getName().getIdentifier()))
    return success();
  return op->emitOpError("expects parent op " + either(parents));
}

static LogicalResult verifyImplicitTerminator(Operation *op) {
  StringAttr name = definitionOf(op).implicitTerminator;
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (block.empty() || block.back().getName().getIdentifier() != name)
        return op->emitOpError("expects region #")
               << region.getRegionNumber() << " to end with '"
               << name.getValue() << "'";
  return success();
}

/// A trait that is only asked about.
template <template <typename> class Trait>
static NativeTrait marker(StringRef name) {
  return {name, TypeID::get<Trait>()};
}

/// A trait with the verifiers that MLIR gives it.
template <template <typename> class Trait>
static NativeTrait verified(StringRef name) {
  return {name, TypeID::get<Trait>(), nullptr,
          op_definition_impl::verifyTrait<Trait<PlainOp>>,
          op_definition_impl::verifyRegionTrait<Trait<PlainOp>>};
}

static std::vector<NativeTrait> makeTable() {
  using namespace OpTrait;
  TypeID none = TypeID::get<void>();
  std::vector<NativeTrait> table = {
      marker<AffineScope>("AffineScope"),
      marker<AlwaysSpeculatableImplTrait>("AlwaysSpeculatable"),
      marker<AttrSizedOperandSegments>("AttrSizedOperandSegments"),
      marker<AttrSizedResultSegments>("AttrSizedResultSegments"),
      marker<AutomaticAllocationScope>("AutomaticAllocationScope"),
      {"Commutative", TypeID::get<IsCommutative>(), nullptr, nullptr, nullptr,
       OpTrait::impl::foldCommutative},
      NativeTrait::of<ConditionallySpeculatable, PlainOp>(),
      marker<ConstantLike>("ConstantLike"),
      NativeTrait::of<DestinationStyleOpInterface, PlainOp>(
          nullptr, mlir::detail::verifyDestinationStyleOpInterface),
      verified<Elementwise>("Elementwise"),
      {"HasOnlyGraphRegion", TypeID::get<HasOnlyGraphRegion>(),
       addModel<RegionKindInterface, PlainOp>},
      {"HasParent", none, nullptr, verifyParent},
      verified<IsIsolatedFromAbove>("IsolatedFromAbove"),
      NativeTrait::of<MemoryEffectOpInterface, PlainOp>(),
      verified<NoRegionArguments>("NoRegionArguments"),
      marker<NoTerminator>("NoTerminator"),
      marker<HasRecursiveMemoryEffects>("RecursiveMemoryEffects"),
      marker<RecursivelySpeculatableImplTrait>("RecursivelySpeculatable"),
      verified<SameOperandsAndResultElementType>(
          "SameOperandsAndResultElementType"),
      verified<SameOperandsAndResultShape>("SameOperandsAndResultShape"),
      marker<SameOperandsAndResultType>("SameOperandsAndResultType"),
      verified<SameOperandsElementType>("SameOperandsElementType"),
      verified<SameOperandsShape>("SameOperandsShape"),
      marker<SameTypeOperands>("SameTypeOperands"),
      marker<Scalarizable>("Scalarizable"),
      verified<SingleBlock>("SingleBlock"),
      {"SingleBlockImplicitTerminator", none, nullptr, nullptr,
       verifyImplicitTerminator},
      {"Symbol", TypeID::get<SymbolOpInterface>(),
       addModel<SymbolOpInterface, PlainOp>,
       SymbolOpInterface::Trait<PlainOp>::verifyTrait},
      verified<OpTrait::SymbolTable>("SymbolTable"),
      marker<Tensorizable>("Tensorizable"),
      verified<IsTerminator>("Terminator"),
      marker<Vectorizable>("Vectorizable"),
  };
  for (auto getPart :
       {getCallInterfaces, getControlFlowInterfaces, getStaticInterfaces})
    llvm::append_range(table, getPart());
  return table;
}

ArrayRef<NativeTrait> lathe::getNativeTraits() {
  static const std::vector<NativeTrait> table = makeTable();
  return table;
}

bool lathe::hasTrait(Operation *op, StringRef name) {
  if (name == "NoMemoryEffect") {
    auto effects = dyn_cast<MemoryEffectOpInterface>(op);
    return effects && effects.hasNoEffect();
  }
  return llvm::any_of(getNativeTraits(), [&](const NativeTrait &trait) {
    return trait.name == name && (op->getName().hasTrait(trait.id) ||
                                  op->getName().hasInterface(trait.id));
  });
}
