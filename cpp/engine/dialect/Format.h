//===- Format.h - Custom syntax from an assembly format -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_FORMAT_H
#define LATHE_ENGINE_DIALECT_FORMAT_H

#include "engine/dialect/Definition.h"
#include "mlir/IR/OpImplementation.h"

namespace lathe {

/// Whether `{}` stands for a region with an empty block, not one without
/// blocks.
inline bool impliesBlock(const OpDefinition &definition) {
  return definition.hasTrait("NoTerminator") &&
         (definition.hasTrait("SingleBlock") ||
          definition.hasTrait("SymbolTable"));
}

mlir::ParseResult parseOp(const OpDefinition &definition,
                          mlir::OpAsmParser &parser,
                          mlir::OperationState &state);
void printOp(const OpDefinition &definition, mlir::Operation *op,
             mlir::OpAsmPrinter &printer, llvm::StringRef defaultDialect);

/// Parses a region of the op that `state` is to become, and adds it there.
mlir::OptionalParseResult
parseOptionalRegion(mlir::OpAsmParser &parser, mlir::OperationState &state,
                    llvm::ArrayRef<mlir::OpAsmParser::Argument> arguments,
                    mlir::Region *&region);
/// Leaves out what `parseOptionalRegion` adds by itself.
void printRegion(mlir::Region &region, bool withArguments,
                 mlir::OpAsmPrinter &printer);

/// These handle what follows the name. The parser returns null on an error.
TypeOrAttr parseParameters(const ParametricDefinition &definition,
                           mlir::AsmParser &parser);
void printParameters(const ParametricDefinition &definition,
                     TypeOrAttr instance, mlir::AsmPrinter &printer);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_FORMAT_H
