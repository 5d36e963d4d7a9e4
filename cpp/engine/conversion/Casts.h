//===- Casts.h - The casts that a conversion leaves -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CASTS_H
#define LATHE_ENGINE_CONVERSION_CASTS_H

#include "engine/run/Events.h"
#include "engine/support/Verifier.h"

#include "llvm/Support/Error.h"

namespace lathe {

class Conversion;
class Provenance;

/// Returns one type as it is, and any other number in parentheses.
std::string spell(mlir::TypeRange types);

/// Describes the driver's cast that `complaint` says nothing could materialize.
/// The ops are the user and the producer, or the op whose block argument the
/// input is. The details are:
///
/// - the types from and to;
/// - what the input is: a `result`, an `argument` of an entry block, an
///   `inner-argument` of another, or `nothing`;
/// - `source` or `target`, for the materialization;
/// - whether the step made the `user` or gave it the `value`, if there is one.
///
/// The count is that of the casts between these types.
Event explainLeftoverCast(mlir::Operation *root, const Complaint &complaint,
                          const Conversion &conversion,
                          const Provenance &provenance);

/// Fails if an op has lost an operand or a successor.
llvm::Error checkNothingDangles(mlir::Operation *root);

/// Does what the `reconcile-unrealized-casts` pass does, and returns the casts
/// that remain.
llvm::SmallVector<mlir::Operation *> reconcileCasts(mlir::Operation *root);

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CASTS_H
