//===- Target.h - Which ops are legal -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_TARGET_H
#define LATHE_ENGINE_CONVERSION_TARGET_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

#include <functional>

namespace lathe {

enum class Legality : uint8_t {
  Legal,
  Illegal,
  /// A predicate said no.
  DynamicallyIllegal,
  /// The target has no rule, or its predicate had no answer.
  Unknown,
};

/// The rules of an `mlir::ConversionTarget`. That class cannot say why an op is
/// not legal without asking its predicates twice, and shows nobody the ops that
/// it knows statically. So the driver gets one that asks this about every op.
class Target {
public:
  using Rule = std::function<Legality(mlir::Operation *)>;

  /// An op's own rule comes before its dialect's, and `unknown` comes last.
  Legality classify(mlir::Operation *op) const {
    mlir::OperationName name = op->getName();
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

  /// Whether all in `op` is legal if `op` is.
  bool coversRegions(mlir::Operation *op) const {
    auto rule = recursive.find(op->getName());
    return rule != recursive.end() &&
           llvm::is_contained({Legality::Legal, Legality::Unknown},
                              rule->second(op));
  }

  llvm::DenseMap<mlir::OperationName, Rule> ops;
  llvm::StringMap<Rule> dialects;
  Rule unknown;
  /// For these, unless the rule says no, all in a legal op is legal.
  llvm::DenseMap<mlir::OperationName, Rule> recursive;

private:
  mutable llvm::DenseMap<mlir::OperationName, const Rule *> resolved;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_TARGET_H
