//===- DefinedDialect.h - A dialect that is defined at run time -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_DEFINEDDIALECT_H
#define LATHE_ENGINE_DIALECT_DEFINEDDIALECT_H

#include "engine/dialect/Definition.h"
#include "mlir/IR/DialectImplementation.h"

#include <deque>

namespace lathe {

class DefinedDialect : public mlir::Dialect {
public:
  /// Makes an empty dialect. The context must know none of that name.
  static DefinedDialect *create(mlir::MLIRContext *context,
                                llvm::StringRef name);

  /// Returns the dialect that has the prefix of `qualifiedName`, if it is one
  /// of these.
  static DefinedDialect *lookup(mlir::MLIRContext *context,
                                llvm::StringRef qualifiedName);

  static bool classof(const mlir::Dialect *dialect);

  using Dialect::allowUnknownOperations;

  void add(OpDefinition definition);
  void add(ParametricDefinition definition);

  const ParametricDefinition *lookupParametric(mlir::TypeID id) const;
  const ParametricDefinition *lookupParametric(llvm::StringRef qualifiedName,
                                               bool isType) const;

  /// Without a hook, constants are made with the first of the dialect's
  /// constant ops that fits, or `arith.constant`.
  mlir::Operation *materializeConstant(mlir::OpBuilder &builder,
                                       mlir::Attribute value, mlir::Type type,
                                       mlir::Location loc) override;
  mlir::Type parseType(mlir::DialectAsmParser &parser) const override {
    return llvm::dyn_cast_if_present<mlir::Type>(
        parse(parser, /*isType=*/true, {}));
  }
  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser,
                                 mlir::Type type) const override {
    return llvm::dyn_cast_if_present<mlir::Attribute>(
        parse(parser, /*isType=*/false, type));
  }
  void printType(mlir::Type type,
                 mlir::DialectAsmPrinter &printer) const override {
    print(type, printer);
  }
  void printAttribute(mlir::Attribute attr,
                      mlir::DialectAsmPrinter &printer) const override {
    print(attr, printer);
  }

  std::shared_ptr<Origin> origin;

  /// Whether MLIR may call a hook from any of its threads.
  bool hasHooks = false;

private:
  DefinedDialect(mlir::MLIRContext *context, llvm::StringRef name);

  TypeOrAttr parse(mlir::DialectAsmParser &parser, bool isType,
                   mlir::Type type) const;
  void print(TypeOrAttr instance, mlir::AsmPrinter &printer) const;

  std::vector<const OpDefinition *> constantOps;
  std::deque<ParametricDefinition> parametrics;
  mlir::TypeIDAllocator typeIDs;
  std::vector<std::unique_ptr<mlir::OperationName::Impl>> formerModels;
};

/// Allows all inlining that leaves the IR valid, unless a hook of `dialect` or
/// the attribute `no_inline` forbids it.
std::unique_ptr<mlir::DialectInterface> makeInliner(DefinedDialect *dialect);

} // namespace lathe

MLIR_DECLARE_EXPLICIT_TYPE_ID(lathe::DefinedDialect)

#endif // LATHE_ENGINE_DIALECT_DEFINEDDIALECT_H
