//===- SymbolUsers.cpp - An index of references and calls -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/analysis/Analyses.h"

#include "mlir/Interfaces/CallInterfaces.h"

using namespace mlir;
using namespace lathe;

SymbolUsers &SymbolUsers::get(Operation *scope) {
  static auto &self = *new SymbolUsers;
  self.catchUp();
  if (self.scopes.insert(scope).second)
    scope->walk([&](Operation *op) { self.update(op, /*placed=*/true); });
  return self;
}

static SmallVector<StringAttr> namesIn(SymbolRefAttr ref) {
  SmallVector<StringAttr> names{ref.getRootReference()};
  for (FlatSymbolRefAttr nested : ref.getNestedReferences())
    names.push_back(nested.getAttr());
  return names;
}

/// Has no caller unless `op` is a call in a function.
static std::pair<Operation *, const void *> edgeOf(Operation *op) {
  auto call = dyn_cast<CallOpInterface>(op);
  if (!call)
    return {};
  Operation *caller = op->getParentOfType<CallableOpInterface>();
  CallInterfaceCallable target = call.getCallableForCallee();
  if (auto value = dyn_cast_if_present<Value>(target))
    return {caller, value.getDefiningOp<CallableOpInterface>().getOperation()};
  return {caller,
          dyn_cast_if_present<SymbolRefAttr>(target).getAsOpaquePointer()};
}

void SymbolUsers::update(Operation *op, bool) {
  if (op->getNumRegions() == 1 && !op->getDialect())
    unregistered.insert(op);
  Edge edge = edgeOf(op);
  walkSymbolRefs(op, [&](SymbolRefAttr ref) {
    known.insert(op);
    for (StringAttr name : namesIn(ref))
      users[name].insert(op);
    if (edge.first && edge.second == ref.getAsOpaquePointer())
      incoming[ref.getLeafReference().getAsOpaquePointer()].insert(edge);
  });
  if (!edge.first)
    return;
  known.insert(op);
  calls[edge].push_back(op);
  outgoing[edge.first].insert(edge);
  incoming[edge.second].insert(edge);
}

void SymbolUsers::forget(Operation *op) {
  known.erase(op);
  unregistered.erase(op);
}

void SymbolUsers::reset() {
  known.clear();
  unregistered.clear();
  users.clear();
  calls.clear();
  outgoing.clear();
  incoming.clear();
}

bool SymbolUsers::mayMissUses(Operation *scope) const {
  return llvm::any_of(unregistered,
                      [&](Operation *op) { return scope->isAncestor(op); });
}

std::vector<std::pair<Operation *, SymbolRefAttr>>
SymbolUsers::getUses(StringAttr name) {
  std::vector<std::pair<Operation *, SymbolRefAttr>> uses;
  users[name].remove_if([&](Operation *op) {
    size_t before = uses.size();
    if (known.contains(op))
      walkSymbolRefs(op, [&](SymbolRefAttr ref) {
        for (auto [depth, part] : llvm::enumerate(namesIn(ref)))
          if (part == name)
            uses.emplace_back(op,
                              SymbolRefAttr::get(
                                  ref.getRootReference(),
                                  ref.getNestedReferences().take_front(depth)));
      });
    return uses.size() == before;
  });
  return uses;
}

SmallVector<Operation *> SymbolUsers::pickCalls(SetVector<Edge> &edges) {
  SmallVector<Operation *> picked;
  edges.remove_if([&](Edge edge) {
    auto &ops = calls[edge];
    while (!ops.empty() &&
           !(known.contains(ops.back()) && edgeOf(ops.back()) == edge))
      ops.pop_back();
    if (!ops.empty())
      picked.push_back(ops.back());
    return ops.empty();
  });
  return picked;
}

SmallVector<Operation *> SymbolUsers::getCallsTo(Operation *function) {
  SmallVector<Operation *> picked = pickCalls(incoming[function]);
  if (Attribute name = function->getAttr(SymbolTable::getSymbolAttrName()))
    picked.append(pickCalls(incoming[name.getAsOpaquePointer()]));
  return picked;
}

SmallVector<Operation *> SymbolUsers::getCallsIn(Operation *function) {
  return pickCalls(outgoing[function]);
}
