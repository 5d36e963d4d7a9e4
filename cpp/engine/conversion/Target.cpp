//===- Target.cpp - Which ops are legal -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/conversion/Target.h"

using namespace mlir;
using namespace lathe;

Legality Target::classify(Operation *op) const {
  OperationName name = op->getName();
  const Rule *&rule = resolved[name];
  if (!rule) {
    auto own = ops.find(name);
    auto shared = dialects.find(name.getDialectNamespace());
    rule = own != ops.end()           ? &own->second
           : shared != dialects.end() ? &shared->second
                                      : &unknown;
  }
  return *rule ? (*rule)(op) : Legality::Unknown;
}

bool Target::coversRegions(Operation *op) const {
  auto rule = recursive.find(op->getName());
  return rule != recursive.end() &&
         llvm::is_contained({Legality::Legal, Legality::Unknown},
                            rule->second(op));
}
