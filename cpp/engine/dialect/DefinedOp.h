//===- DefinedOp.h - What the models of interfaces are made of ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_DEFINEDOP_H
#define LATHE_ENGINE_DIALECT_DEFINEDOP_H

// An interface of a defined op is a `NativeTrait` whose model reads the roles
// that the Python class of the same name gives to the op's fields, or asks the
// op's `Origin`.

#include "engine/dialect/OpModel.h"

#include <array>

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

  const OpDefinition &getDefinition() {
    return definitionOf(this->getOperation());
  }

  mlir::MutableOperandRange operandsFor(llvm::StringRef role) {
    return getDefinition().operandsFor(this->getOperation(), role);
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

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_DEFINEDOP_H
