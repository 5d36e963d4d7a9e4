//===- Reader.h - Reads a lowered pattern ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_RULES_READER_H
#define LATHE_BINDINGS_RULES_READER_H

#include "bindings/support/Interop.h"
#include "engine/rules/UserPattern.h"

namespace lathe {

/// Reads the records of `mlir_lathe.rewrite.lowering.records`.
struct Reader {
  PatternIdentity identity(nb::handle record) const;
  /// Without its body.
  UserPattern::Variant variant(nb::handle record) const;
  Replacement replacement(nb::handle record) const;

  mlir::OperationName opName(nb::handle name) const;
  Evaluation literal(nb::handle object) const;
  Term term(nb::handle record) const;
  Test test(nb::handle record) const;
  Expression expression(nb::handle record) const;
  Replacement::Op op(nb::handle record) const;

  mlir::MLIRContext *context;
};

} // namespace lathe

#endif // LATHE_BINDINGS_RULES_READER_H
