//===- Properties.h - Where a defined op keeps its attributes -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_PROPERTIES_H
#define LATHE_ENGINE_DIALECT_PROPERTIES_H

#include "engine/dialect/Definition.h"

namespace lathe {

/// The part of an op's model that deals with its inherent attributes. They are
/// properties if the definition says so, and otherwise in the op's dictionary.
/// Either way `<{...}>` and `{...}` are both read, in text and in bytecode.
class PropertiesModel : public mlir::OperationName::Impl {
public:
  PropertiesModel(mlir::Dialect &dialect, mlir::TypeID id, OpDefinition source);

  std::optional<mlir::Attribute> getInherentAttr(mlir::Operation *op,
                                                 llvm::StringRef name) final;
  void setInherentAttr(mlir::Operation *op, mlir::StringAttr name,
                       mlir::Attribute value) final;
  void populateInherentAttrs(mlir::Operation *op,
                             mlir::NamedAttrList &attrs) final;
  mlir::LogicalResult
  verifyInherentAttrs(mlir::OperationName, mlir::NamedAttrList &,
                      llvm::function_ref<mlir::InFlightDiagnostic()>) final {
    return mlir::success();
  }
  int getOpPropertyByteSize() final;
  void initProperties(mlir::OperationName, mlir::OpaqueProperties storage,
                      mlir::OpaqueProperties init) final;
  void deleteProperties(mlir::OpaqueProperties) final {}
  void populateDefaultProperties(mlir::OperationName,
                                 mlir::OpaqueProperties) final {}
  mlir::LogicalResult setPropertiesFromAttr(
      mlir::OperationName name, mlir::OpaqueProperties storage,
      mlir::Attribute attr,
      llvm::function_ref<mlir::InFlightDiagnostic()> emitError) final;
  mlir::Attribute getPropertiesAsAttr(mlir::Operation *op) final;
  void copyProperties(mlir::OpaqueProperties to,
                      mlir::OpaqueProperties from) final;
  bool compareProperties(mlir::OpaqueProperties lhs,
                         mlir::OpaqueProperties rhs) final;
  llvm::hash_code hashProperties(mlir::OpaqueProperties storage) final;

  const OpDefinition definition;
};

/// Adds what `storage` holds to `attrs`. It may be null.
void copyProperties(const OpDefinition &definition,
                    mlir::OpaqueProperties storage, mlir::NamedAttrList &attrs);

/// Fails unless `attr` is a dictionary of inherent attributes.
mlir::LogicalResult
checkProperties(const OpDefinition &definition, mlir::Attribute attr,
                llvm::function_ref<mlir::InFlightDiagnostic()> emitError);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_PROPERTIES_H
