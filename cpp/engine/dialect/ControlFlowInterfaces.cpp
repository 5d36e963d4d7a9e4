//===- ControlFlowInterfaces.cpp - Branches and loops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "engine/dialect/OpTraits.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace lathe;

/// Returns the value of the op's condition, if it has one that is known.
static std::optional<bool> getCondition(Operation *op,
                                        ArrayRef<Attribute> constants) {
  const OpDefinition &definition = definitionOf(op);
  auto operands = definition.getOperands(op, definition.fieldsFor("condition"));
  if (operands.empty() || operands[0].getOperandNumber() >= constants.size())
    return std::nullopt;
  auto value = dyn_cast_if_present<IntegerAttr>(
      constants[operands[0].getOperandNumber()]);
  return value ? std::optional(!value.getValue().isZero()) : std::nullopt;
}

namespace {
struct BranchOp : DefinedOp<BranchOp, BranchOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  /// Each field is one successor, but an unverified op may have more.
  SuccessorOperands getSuccessorOperands(unsigned index) {
    ArrayRef<Field> fields = getDefinition().fields(FieldKind::Successor);
    return SuccessorOperands(getDefinition().getOperands(
        *this, index < fields.size() ? ArrayRef(fields[index].onward)
                                     : ArrayRef<FieldRef>()));
  }
};

struct LoopOp : DefinedOp<LoopOp, LoopLikeOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  SmallVector<Region *> getLoopRegions() {
    SmallVector<Region *> regions;
    for (FieldRef ref : getDefinition().fieldsFor("loop"))
      for (Region &region : getDefinition().getRegions(*this, ref))
        regions.push_back(&region);
    return regions;
  }

  /// The induction variables, and then the values that the loop carries.
  Block::BlockArgListType getEntryArguments() {
    Region *body = getDefinition().regionFor(*this, "loop");
    return body ? body->getArguments() : Block::BlockArgListType();
  }

  MutableArrayRef<OpOperand> getInitsMutable() { return operandsFor("inits"); }

  Block::BlockArgListType getRegionIterArgs() {
    return getEntryArguments().take_back(getInitsMutable().size());
  }

  std::optional<SmallVector<Value>> getLoopInductionVars() {
    if (getDefinition().fieldsFor("step").empty())
      return std::nullopt;
    return SmallVector<Value>(
        getEntryArguments().take_front(operandsFor("step").size()));
  }

  std::optional<SmallVector<OpFoldResult>> getBounds(StringRef role) {
    if (getDefinition().fieldsFor(role).empty())
      return std::nullopt;
    return llvm::to_vector_of<OpFoldResult>(OperandRange(operandsFor(role)));
  }
  auto getLoopLowerBounds() { return getBounds("lower_bound"); }
  auto getLoopUpperBounds() { return getBounds("upper_bound"); }
  auto getLoopSteps() { return getBounds("step"); }

  std::optional<MutableArrayRef<OpOperand>> getYieldedValuesMutable() {
    SmallVector<Region *> regions = getLoopRegions();
    if (getDefinition().fieldsFor("inits").empty() || regions.empty() ||
        !regions.back()->hasOneBlock() ||
        !regions.back()->front().mightHaveTerminator())
      return std::nullopt;
    Operation &terminator = regions.back()->front().back();
    if (!terminator.hasTrait<OpTrait::ReturnLike>())
      return std::nullopt;
    return terminator.getOpOperands();
  }

  std::optional<ResultRange> getLoopResults() {
    if (getDefinition().fieldsFor("inits").empty() ||
        getLoopRegions().size() != 1 ||
        (*this)->getResultTypes() !=
            OperandRange(operandsFor("inits")).getTypes())
      return std::nullopt;
    return (*this)->getResults();
  }

  /// An op stays if the body could not use it from outside, or if it may be
  /// valid only where it is.
  void moveOutOfLoop(Operation *op) {
    const OpDefinition *moved = lookupDefinition(op->getName());
    if (!(*this)->hasTrait<OpTrait::IsIsolatedFromAbove>() &&
        !(*this)->hasTrait<OpTrait::AffineScope>() &&
        !(moved && moved->hasTrait("HasParent")))
      op->moveBefore(*this);
  }
};

struct RegionBranchOp
    : DefinedOp<RegionBranchOp, RegionBranchOpInterface::Trait> {
  using DefinedOp::DefinedOp;
  using RegionBranchOpInterface::Trait<RegionBranchOp>::getSuccessorRegions;

  /// Control leaves the op instead of entering a null or empty region.
  void addSuccessor(Region *region, SmallVectorImpl<RegionSuccessor> &to) {
    Operation *op = getOperation();
    RegionSuccessor successor(op, op->getResults());
    if (region && !region->empty())
      successor = RegionSuccessor(
          region, region == getDefinition().regionFor(op, "loop")
                      ? LoopOp(op).getRegionIterArgs()
                      : region->getArguments());
    if (!llvm::is_contained(to, successor))
      to.push_back(successor);
  }

  /// Adds where control goes from `source`, or with null from outside. A known
  /// condition chooses between two fields.
  void addSuccessors(Region *source, std::optional<bool> condition,
                     SmallVectorImpl<RegionSuccessor> &to) {
    const OpDefinition &definition = getDefinition();
    ArrayRef<FieldRef> targets = definition.fieldsFor("entry");
    for (int i : llvm::seq(definition.fields(FieldKind::Region).size()))
      for (Region &region :
           definition.getRegions(*this, {FieldKind::Region, i}))
        if (&region == source)
          targets = definition[{FieldKind::Region, i}].onward;
    if (condition && targets.size() == 2)
      targets = targets.slice(!*condition, 1);
    for (FieldRef target : targets) {
      if (target.kind != FieldKind::Region) {
        addSuccessor(nullptr, to);
        continue;
      }
      MutableArrayRef<Region> regions = definition.getRegions(*this, target);
      if (regions.empty() && definition[target].arity != Arity::Variadic)
        addSuccessor(nullptr, to);
      for (Region &region : regions)
        addSuccessor(&region, to);
    }
  }

  void getSuccessorRegions(RegionBranchPoint point,
                           SmallVectorImpl<RegionSuccessor> &to) {
    Operation *terminator = point.getTerminatorPredecessorOrNull();
    addSuccessors(terminator ? terminator->getParentRegion() : nullptr,
                  std::nullopt, to);
  }

  void getEntrySuccessorRegions(ArrayRef<Attribute> constants,
                                SmallVectorImpl<RegionSuccessor> &to) {
    Operation *op = getOperation();
    Datum chosen = getDefinition().origin->ask("get_entry_successor_regions",
                                               op, {op, constants});
    if (chosen.isNone())
      return addSuccessors(nullptr, getCondition(op, constants), to);
    for (Region *region : chosen.asListOf<Region *>())
      addSuccessor(region, to);
  }

  OperandRange getEntrySuccessorOperands(RegionSuccessor) {
    return operandsFor("inits");
  }

  void getRegionInvocationBounds(ArrayRef<Attribute>,
                                 SmallVectorImpl<InvocationBounds> &bounds) {
    auto branch = cast<RegionBranchOpInterface>(getOperation());
    for (unsigned i : llvm::seq(branch->getNumRegions()))
      bounds.push_back(branch.isRepetitiveRegion(i)
                           ? InvocationBounds::getUnknown()
                           : InvocationBounds(0, 1));
  }
};

struct RegionTerminatorOp
    : DefinedOp<RegionTerminatorOp, RegionBranchTerminatorOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  MutableOperandRange getMutableSuccessorOperands(RegionSuccessor) {
    return operandsFor("forwarded");
  }

  void getSuccessorRegions(ArrayRef<Attribute> constants,
                           SmallVectorImpl<RegionSuccessor> &to) {
    Operation *op = getOperation();
    auto parent =
        dyn_cast_if_present<RegionBranchOpInterface>(op->getParentOp());
    if (!parent)
      return;
    if (auto defined = dyn_cast<RegionBranchOp>(parent.getOperation()))
      return defined.addSuccessors(op->getParentRegion(),
                                   getCondition(op, constants), to);
    parent.getSuccessorRegions(cast<RegionBranchTerminatorOpInterface>(op), to);
  }
};
} // namespace

static LogicalResult verifyLoopArguments(Operation *op) {
  LoopOp loop(op);
  if (!loop.getLoopSteps())
    return success();
  auto expected =
      llvm::to_vector(OperandRange(loop.operandsFor("lower_bound")).getTypes());
  if (expected.size() != loop.operandsFor("upper_bound").size() ||
      expected.size() != loop.operandsFor("step").size())
    return op->emitOpError(
        "requires as many lower bounds as upper bounds and steps");
  llvm::append_range(expected,
                     OperandRange(loop.operandsFor("inits")).getTypes());
  TypeRange actual = ValueRange(loop.getEntryArguments()).getTypes();
  if (actual == TypeRange(expected))
    return success();
  return op->emitOpError("requires a body with the argument types (")
         << expected << "), but got (" << actual << ")";
}

/// MLIR's analyses take a block that neither branches nor returns to lead
/// nowhere. That is right for `ub.unreachable`, but for a terminator that has
/// operands or is defined in Python it is likely a trait that was left out.
static bool saysWhereControlGoes(Operation &last) {
  return last.hasSuccessors() || !last.isRegistered() ||
         isa<RegionBranchTerminatorOpInterface>(last) ||
         (!last.getNumOperands() && !lookupDefinition(last.getName()));
}

static LogicalResult verifyRegionBranch(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (block.empty() || !saysWhereControlGoes(block.back()))
        return op->emitOpError("expects region #")
               << region.getRegionNumber()
               << " to end with an op that is ReturnLike or has "
                  "RegionBranchTerminatorOpInterface";
  return mlir::detail::verifyRegionBranchOpInterface(op);
}

std::vector<NativeTrait> lathe::getControlFlowInterfaces() {
  return {
      NativeTrait::of<BranchOpInterface, BranchOp>(
          BranchOpInterface::Trait<BranchOp>::verifyTrait),
      NativeTrait::of<LoopLikeOpInterface, LoopOp>(
          verifyLoopArguments, mlir::detail::verifyLoopLikeOpInterface),
      NativeTrait::of<RegionBranchOpInterface, RegionBranchOp>(
          nullptr, verifyRegionBranch),
      NativeTrait::of<RegionBranchTerminatorOpInterface, RegionTerminatorOp>(),
  };
}
