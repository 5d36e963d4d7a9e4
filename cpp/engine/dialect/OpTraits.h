//===- OpTraits.h - Traits and interfaces of defined ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_OPTRAITS_H
#define LATHE_ENGINE_DIALECT_OPTRAITS_H

// An interface of a defined op is a `NativeTrait` whose model reads the roles
// that the Python class of the same name gives to the op's fields, or asks the
// op's `Origin`.

#include "engine/dialect/OpModel.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace lathe {

/// The base of the C++ classes that MLIR's templates of models are given. Any
/// defined op is an instance, but has only the models that it asks for.
template <typename Self, template <typename> class... Traits>
class DefinedOp : public mlir::Op<Self, Traits...> {
public:
  using mlir::Op<Self, Traits...>::Op;

  static bool classof(mlir::Operation *op) {
    return lookupDefinition(op->getName());
  }

  const OpDefinition &getDefinition() { return definitionOf(*this); }

  mlir::MutableOperandRange operandsFor(llvm::StringRef role) {
    return getDefinition().getOperands(*this, getDefinition().fieldsFor(role));
  }
};

template <typename Interface, typename Op>
void addModel(mlir::detail::InterfaceMap &map, const OpDefinition &) {
  map.insertModels<typename Interface::template Model<Op>>();
}

/// Adds a model whose methods the caller sets.
template <typename Wanted>
typename Wanted::Concept &addBlankModel(mlir::detail::InterfaceMap &map) {
  struct Model : Wanted::Concept {
    using Interface [[maybe_unused]] = Wanted;
  };
  map.insertModels<Model>();
  return *map.lookup<Wanted>();
}

/// As in ODS.
template <typename Interface>
llvm::StringRef nameOfInterface() {
  return llvm::getTypeName<Interface>().rsplit("::").second;
}

/// What a name in `Definition::traits` stands for.
struct NativeTrait {
  using Verifier = mlir::LogicalResult (*)(mlir::Operation *);

  template <typename Interface, typename Op>
  static NativeTrait of(Verifier verify = {}, Verifier verifyRegions = {}) {
    return {nameOfInterface<Interface>(), Interface::getInterfaceID(),
            lathe::addModel<Interface, Op>, verify, verifyRegions};
  }

  llvm::StringRef name;
  /// That of the trait or the interface, or of `void` if no one can ask for it.
  mlir::TypeID id;
  void (*addModel)(mlir::detail::InterfaceMap &, const OpDefinition &) = {};
  Verifier verify = {}, verifyRegions = {};
  mlir::LogicalResult (*fold)(mlir::Operation *,
                              llvm::ArrayRef<mlir::Attribute>,
                              llvm::SmallVectorImpl<mlir::OpFoldResult> &) = {};
};

/// Each comes after those that it relies on.
llvm::ArrayRef<NativeTrait> getNativeTraits();

/// The parts of that table, each from a file of its own.
std::vector<NativeTrait> getCallInterfaces();
std::vector<NativeTrait> getControlFlowInterfaces();
std::vector<NativeTrait> getStaticInterfaces();

mlir::MemoryEffects::Effect *getNativeEffect(Effect effect);

/// Returns `'a' or 'b'`.
std::string either(llvm::ArrayRef<mlir::StringAttr> names);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_OPTRAITS_H
