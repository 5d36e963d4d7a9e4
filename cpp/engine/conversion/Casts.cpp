//===- Casts.cpp - The casts that a conversion leaves ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Casts.h"

#include "engine/analysis/Changes.h"
#include "engine/conversion/Conversion.h"
#include "engine/conversion/Provenance.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

static std::string list(TypeRange types, StringRef quote = "") {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::interleaveComma(types, os,
                        [&](Type type) { os << quote << type << quote; });
  return text;
}

std::string lathe::spell(TypeRange types) {
  return types.size() == 1 ? list(types) : "(" + list(types) + ")";
}

Event lathe::explainLeftoverCast(Operation *root, const Complaint &complaint,
                                 const Conversion &conversion,
                                 const Provenance &provenance) {
  SmallVector<Operation *> casts;
  root->walk([&](Operation *op) {
    if (conversion.isPendingCast(op) && !op->use_empty())
      casts.push_back(op);
  });
  Event event{"leftover-cast"};
  if (casts.empty()) {
    event.ops = {OpSketch(root), OpSketch(root)};
    event.details = {"?", "?", "nothing", "", ""};
    return event;
  }
  auto named = llvm::find_if(casts, [&](Operation *op) {
    // All the casts of one op have its location.
    return op->getLoc() == complaint.loc &&
           StringRef(complaint.message)
               .contains("(" + list(op->getOperandTypes(), "'") + ") to (" +
                         list(op->getResultTypes(), "'") + ")");
  });
  Operation *cast = named == casts.end() ? casts.front() : *named;
  event.count = llvm::count_if(casts, [&](Operation *op) {
    return op->getOperandTypes() == cast->getOperandTypes() &&
           op->getResultTypes() == cast->getResultTypes();
  });

  // Casts may come in chains, and a graph region lets those be circles.
  Operation *user = cast;
  for (size_t i = 0; i < casts.size() && llvm::is_contained(casts, user); ++i)
    user = *user->user_begin();
  Value input = cast->getNumOperands() ? cast->getOperand(0) : Value();
  Operation *producer = !input ? cast
                        : input.getDefiningOp()
                            ? input.getDefiningOp()
                            : input.getParentRegion()->getParentOp();
  auto mark = cast->getAttrOfType<StringAttr>("__kind__");
  StringRef kind = mark ? mark.getValue() : "";
  // An op that asks for the new type is never at fault.
  if (input && kind == "source")
    event.step = provenance.makerOf(user);
  const char *role = event.step ? "user" : "value";
  if (!event.step)
    event.step = input ? provenance.makerOf(producer)
                       : provenance.replacerOf(cast->getResult(0));
  event.ops = {OpSketch(user), OpSketch(producer)};
  event.details = {spell(cast->getOperandTypes()),
                   spell(cast->getResultTypes()),
                   !input                                   ? "nothing"
                   : input.getDefiningOp()                  ? "result"
                   : input.getParentBlock()->isEntryBlock() ? "argument"
                                                            : "inner-argument",
                   kind.str(), event.step ? role : ""};
  return event;
}

llvm::Error lathe::checkNothingDangles(Operation *root) {
  Operation *broken = nullptr;
  root->walk([&](Operation *op) {
    if (llvm::is_contained(op->getOperands(), Value()) ||
        llvm::is_contained(op->getSuccessors(), nullptr))
      broken = op;
  });
  if (!broken)
    return llvm::Error::success();
  return misuse("a pattern erased IR that " + describe(broken) + " still uses");
}

SmallVector<Operation *> lathe::reconcileCasts(Operation *root) {
  SmallVector<UnrealizedConversionCastOp> casts;
  auto list = [&] {
    casts.clear();
    root->walk([&](UnrealizedConversionCastOp cast) {
      if (cast != root)
        casts.push_back(cast);
    });
  };
  list();
  reconcileUnrealizedCasts(casts);
  noteUnknownChange();
  list();
  return llvm::to_vector_of<Operation *>(casts);
}
