//===- Screen.cpp - A quick look at large input ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/run/Screen.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;
using namespace lathe;

/// Whether `value` is defined earlier in the block of the op that was entered
/// last, or in a block around it.
bool Screen::isPlainlyAvailable(Value value) const {
  Operation *producer = value.getDefiningOp();
  Block *home = producer ? producer->getBlock() : value.getParentBlock();
  for (size_t level = frames.size() - 1; level; --level) {
    Operation *user = frames[level].op;
    if (user->getBlock() == home)
      return !producer || producer->isBeforeInBlock(user);
    if (frames[level - 1].isolated)
      break;
  }
  return false;
}

void Screen::enter(Operation *op) {
  TraitCache::Traits known = traits.of(op);
  bool isRoot = frames.empty();
  bool inSymbolTable = !isRoot && frames.back().inSymbolTable;
  frames.push_back({op, Looks(op), novel.size(), known.isolated,
                    inSymbolTable || known.symbolTable});
  novel.push_back(op);
  if (inSymbolTable && known.symbol)
    symbols.push_back(op);
  if (inSymbolTable && known.symbolUser)
    symbolUsers.push_back(op);

  for (OpOperand &operand : op->getOpOperands()) {
    if (!operand.get())
      sound = false;
    else if (!isRoot && !isPlainlyAvailable(operand.get()))
      distant.push_back(&operand);
  }
  for (Region &region : op->getRegions())
    for (Block &block : region)
      sound &= isWellFormed(block, traits);
}

void Screen::leave() {
  Frame frame = frames.pop_back_val();
  if (frames.empty())
    return;
  frames.back().looks.addNested(frame.looks);
  if (lookalikes.isRepeat(frame.op, frame.looks))
    novel.resize(frame.numNovel);
}

bool Screen::distantValuesAreAvailable() {
  DominanceInfo dominance;
  return llvm::all_of(distant, [&](OpOperand *operand) {
    Block *home = operand->get().getParentBlock();
    Operation *user = operand->getOwner();
    while (home && user->getParentRegion() != home->getParent())
      if (!(user = user->getParentOp()) || traits.of(user).isolated)
        return false;
    return home &&
           dominance.properlyDominates(operand->get(), operand->getOwner());
  });
}

bool Screen::symbolsResolve() {
  llvm::DenseSet<std::pair<Operation *, Attribute>> names;
  for (Operation *op : symbols)
    if (Attribute name = op->getAttr(SymbolTable::getSymbolAttrName());
        name && !names.insert({op->getParentOp(), name}).second)
      return false;
  SymbolTableCollection tables;
  return llvm::all_of(symbolUsers, [&](Operation *op) {
    return succeeded(cast<SymbolUserOpInterface>(op).verifySymbolUses(tables));
  });
}

static bool dialectAttributesVerify(Operation *op) {
  return llvm::all_of(op->getDiscardableAttrs(), [&](NamedAttribute attribute) {
    Dialect *dialect = attribute.getNameDialect();
    return !dialect ||
           succeeded(dialect->verifyOperationAttribute(op, attribute));
  });
}

bool Screen::passes() {
  // Isolation and symbols would each take MLIR another walk of the whole IR.
  auto regionsVerify = [&](Operation *op) {
    TraitCache::Traits known = traits.of(op);
    return !op->getNumRegions() || !op->isRegistered() || known.isolated ||
           known.symbolTable ||
           succeeded(op->getName().verifyRegionInvariants(op));
  };
  return sound && llvm::all_of(novel, dialectAttributesVerify) &&
         llvm::all_of(novel, verifiesAlone) &&
         llvm::all_of(llvm::reverse(novel), regionsVerify) &&
         distantValuesAreAvailable() && symbolsResolve();
}

bool Screen::passes(Operation *root) {
  Screen screen;
  root->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      screen.enter(op);
    if (stage.isAfterAllRegions())
      screen.leave();
  });
  return screen.passes();
}
