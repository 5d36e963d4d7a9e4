//===- OpTraits.h - Traits and interfaces of defined ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPTRAITS_H
#define LATHE_ENGINE_DIALECT_OPTRAITS_H

#include "engine/dialect/Definition.h"

namespace lathe {

struct NativeTrait {
  mlir::TypeID id;
  mlir::LogicalResult (*verify)(mlir::Operation *) = nullptr;
  mlir::LogicalResult (*verifyRegions)(mlir::Operation *) = nullptr;
};

/// Returns the traits that a C++ op with this definition would have.
std::vector<NativeTrait> getNativeTraits(const OpDefinition &definition);

/// Returns models of the interfaces that it would have.
mlir::detail::InterfaceMap getInterfaces(const OpDefinition &definition);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPTRAITS_H
