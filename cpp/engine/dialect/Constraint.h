//===- Constraint.h - Predicates on types and attributes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_CONSTRAINT_H
#define LATHE_ENGINE_DIALECT_CONSTRAINT_H

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/PointerUnion.h"

#include <functional>
#include <vector>

namespace lathe {

using TypeOrAttr = llvm::PointerUnion<mlir::Type, mlir::Attribute>;
using Constraint = std::function<bool(TypeOrAttr)>;

mlir::TypeID getTypeID(TypeOrAttr subject);

/// Returns the element type of a container type, the type of a typed attribute
/// or the value of a `TypeAttr`. Null for anything else.
mlir::Type getInnerType(TypeOrAttr subject);

namespace constraints {
Constraint isA(mlir::TypeID id);
/// For the classes of `mlir.ir` that no one TypeID stands for. Returns an empty
/// function if `className` is not one of them.
Constraint isA(llvm::StringRef className);
Constraint equalTo(TypeOrAttr expected);
Constraint anyOf(std::vector<Constraint> choices);
Constraint withInnerType(Constraint outer, Constraint inner);
Constraint arrayOf(Constraint element);
/// An integer of `type` that is one of `cases`, or with `isFlags` their union.
Constraint enumOf(mlir::Type type, std::vector<uint64_t> cases, bool isFlags);
/// An instance of a definition that has `base` among its `bases`.
Constraint derivedFrom(uintptr_t base);
} // namespace constraints

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_CONSTRAINT_H
