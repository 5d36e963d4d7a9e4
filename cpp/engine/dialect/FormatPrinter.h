//===- FormatPrinter.h - Printing by an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_FORMATPRINTER_H
#define LATHE_ENGINE_DIALECT_FORMATPRINTER_H

#include "engine/dialect/Format.h"

namespace lathe {

/// Prints the literals, the groups and the attributes of a format, spaced as
/// ODS would.
class FormatPrinter {
public:
  FormatPrinter(mlir::AsmPrinter &printer, mlir::OpAsmPrinter *opPrinter)
      : printer(printer), opPrinter(opPrinter) {}
  virtual ~FormatPrinter() = default;

  /// Calls the hooks of the custom directives, before anything is printed.
  /// Fails if one has no answer, or if a group would lose a field.
  mlir::LogicalResult prepare(llvm::ArrayRef<FormatElement> elements);

  void print(llvm::ArrayRef<FormatElement> elements);

protected:
  virtual const Field &getField(FieldRef ref) = 0;
  virtual mlir::Attribute getAttribute(FieldRef ref) = 0;
  virtual Datum askHook(llvm::StringRef name) = 0;
  virtual bool isPresent(FieldRef ref);
  /// For what only an op has.
  virtual void printDirective(const FormatElement &element) {}

  /// Call this before printing anything but a literal.
  void separate();

  mlir::AsmPrinter &printer;
  mlir::OpAsmPrinter *opPrinter;

private:
  void print(const FormatElement &element);
  /// Whether the other fields of a group can come and go with its anchor.
  bool fitsGroup(const FormatElement &group);
  void printStruct(llvm::ArrayRef<FormatElement> members);

  llvm::SmallVector<std::pair<const FormatElement *, Datum>, 0> customPieces;
  bool wantsSpace = true;
  bool afterPunctuation = false;
};

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_FORMATPRINTER_H
