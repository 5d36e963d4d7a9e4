//===- OpTraits.h - Traits and interfaces of defined ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPTRAITS_H
#define LATHE_ENGINE_DIALECT_OPTRAITS_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// What a name in `OpDefinition::traits` stands for.
struct NativeTrait {
  /// As in ODS.
  llvm::StringRef name;
  /// That of the trait or the interface, or of `void` if no one can ask for it.
  mlir::TypeID id;
  void (*addModel)(mlir::detail::InterfaceMap &,
                   const OpDefinition &) = nullptr;
  mlir::LogicalResult (*verify)(mlir::Operation *) = nullptr;
  mlir::LogicalResult (*verifyRegions)(mlir::Operation *) = nullptr;
  mlir::LogicalResult (*fold)(
      mlir::Operation *, llvm::ArrayRef<mlir::Attribute>,
      llvm::SmallVectorImpl<mlir::OpFoldResult> &) = nullptr;
};

/// Whether any op has the trait or the interface that ODS calls `name`.
bool hasTrait(mlir::Operation *op, llvm::StringRef name);

/// Returns the traits of an op, each after those that it relies on.
std::vector<NativeTrait> getNativeTraits(const OpDefinition &definition);

/// The parts of the table, each from a file of its own.
std::vector<NativeTrait> getCallInterfaces();
std::vector<NativeTrait> getControlFlowInterfaces();
std::vector<NativeTrait> getStaticInterfaces();

/// Some interfaces have static methods, which are not told which op they are
/// asked about. So each name takes one of a fixed number of functions. Fails if
/// `definition` needs one, and none is left.
llvm::Error reserveStaticMethods(const OpDefinition &definition);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPTRAITS_H
