//===- OpTraits.cpp - Traits and interfaces of defined ops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpTraits.h"

#include "engine/dialect/OpModel.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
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
/// The C++ class of every defined op, for the sake of MLIR's interface models
/// and trait verifiers. Each op is given only those that it asks for.
class DefinedOp
    : public Op<DefinedOp, MemoryEffectOpInterface::Trait,
                ConditionallySpeculatable::Trait, SymbolOpInterface::Trait,
                BranchOpInterface::Trait, RegionKindInterface::Trait,
                OpTrait::HasOnlyGraphRegion> {
public:
  using HasOnlyGraphRegion::getRegionKind;
  using HasOnlyGraphRegion::hasSSADominance;
  using Op::Op;

  static bool classof(Operation *op) { return lookupDefinition(op->getName()); }

  const OpDefinition &getDefinition() {
    return *lookupDefinition(getOperation()->getName());
  }

  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    Operation *op = getOperation();
    const OpDefinition &definition = getDefinition();
    for (auto [kind, field] : *definition.effects) {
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
  }

  Speculation::Speculatability getSpeculatability() {
    const OpDefinition &definition = getDefinition();
    if (definition.isSpeculatable && !definition.isSpeculatable(*this))
      return Speculation::NotSpeculatable;
    return definition.hasTrait("RecursivelySpeculatable")
               ? Speculation::RecursivelySpeculatable
               : Speculation::Speculatable;
  }

  SuccessorOperands getSuccessorOperands(unsigned index) {
    Operation *op = getOperation();
    const OpDefinition &definition = getDefinition();
    for (auto [i, field] :
         llvm::enumerate(definition.fields(FieldKind::Successor))) {
      if (!field.forwardedOperands ||
          definition.getSegment(op, {FieldKind::Successor, unsigned(i)})
                  .start != index)
        continue;
      unsigned operands = *field.forwardedOperands;
      auto [start, size] =
          definition.getSegment(op, {FieldKind::Operand, operands});
      SmallVector<MutableOperandRange::OperandSegment, 1> segments;
      if (std::optional<NamedAttribute> sizes =
              op->getAttrDictionary().getNamed(
                  definition.getSegmentAttrName(FieldKind::Operand)))
        segments.emplace_back(operands, *sizes);
      return SuccessorOperands(MutableOperandRange(op, start, size, segments));
    }
    return SuccessorOperands(MutableOperandRange(op, 0, 0));
  }
};
} // namespace

static LogicalResult verifyParent(Operation *op) {
  ArrayRef<StringAttr> parents = lookupDefinition(op->getName())->parents;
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

std::vector<NativeTrait>
lathe::getNativeTraits(const OpDefinition &definition) {
  using namespace OpTrait;
  const std::pair<StringRef, NativeTrait> known[] = {
      {"AlwaysSpeculatable", {TypeID::get<AlwaysSpeculatableImplTrait>()}},
      {"BranchOpInterface",
       {TypeID::get<BranchOpInterface>(),
        BranchOpInterface::Trait<DefinedOp>::verifyTrait}},
      {"Commutative", {TypeID::get<IsCommutative>()}},
      {"ConstantLike", {TypeID::get<ConstantLike>()}},
      {"HasOnlyGraphRegion", {TypeID::get<HasOnlyGraphRegion>()}},
      // No one can ask for this one: in C++ it is a template of the parents.
      {"HasParent", {TypeID::get<void>(), verifyParent}},
      {"IsolatedFromAbove",
       {TypeID::get<IsIsolatedFromAbove>(), nullptr,
        OpTrait::impl::verifyIsIsolatedFromAbove}},
      {"NoTerminator", {TypeID::get<NoTerminator>()}},
      {"RecursiveMemoryEffects", {TypeID::get<HasRecursiveMemoryEffects>()}},
      {"RecursivelySpeculatable",
       {TypeID::get<RecursivelySpeculatableImplTrait>()}},
      {"SameOperandsAndResultType", {TypeID::get<SameOperandsAndResultType>()}},
      {"SameTypeOperands", {TypeID::get<SameTypeOperands>()}},
      {"SingleBlock", {TypeID::get<SingleBlock>(), verifySingleBlock}},
      {"Symbol",
       {TypeID::get<SymbolOpInterface>(),
        SymbolOpInterface::Trait<DefinedOp>::verifyTrait}},
      {"SymbolTable",
       {TypeID::get<OpTrait::SymbolTable>(), nullptr,
        mlir::detail::verifySymbolTable}},
      {"Terminator",
       {TypeID::get<IsTerminator>(), OpTrait::impl::verifyIsTerminator}},
  };

  std::vector<NativeTrait> traits;
  for (const auto &[name, trait] : known)
    if (definition.hasTrait(name))
      traits.push_back(trait);
  if (!definition.getSegmentAttrName(FieldKind::Operand).empty())
    traits.push_back({TypeID::get<AttrSizedOperandSegments>()});
  if (!definition.getSegmentAttrName(FieldKind::Result).empty())
    traits.push_back({TypeID::get<AttrSizedResultSegments>()});
  return traits;
}

mlir::detail::InterfaceMap
lathe::getInterfaces(const OpDefinition &definition) {
  mlir::detail::InterfaceMap map;
  if (definition.effects)
    map.insertModels<MemoryEffectOpInterface::Model<DefinedOp>>();
  if (definition.isSpeculatable || definition.hasTrait("AlwaysSpeculatable") ||
      definition.hasTrait("RecursivelySpeculatable"))
    map.insertModels<ConditionallySpeculatable::Model<DefinedOp>>();
  if (definition.hasTrait("Symbol"))
    map.insertModels<SymbolOpInterface::Model<DefinedOp>>();
  if (definition.hasTrait("BranchOpInterface"))
    map.insertModels<BranchOpInterface::Model<DefinedOp>>();
  if (definition.hasTrait("HasOnlyGraphRegion"))
    map.insertModels<RegionKindInterface::Model<DefinedOp>>();
  return map;
}
