//===- Conversion.h - MLIR's conversion driver, observed ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSION_H
#define LATHE_ENGINE_CONVERSION_CONVERSION_H

#include "engine/conversion/Target.h"
#include "engine/rewrite/Drivers.h"
#include "interpose/Interpose.h"

#include "mlir/Transforms/DialectConversion.h"

namespace lathe {

enum class ConversionMode { Full, Partial, Analysis };

struct ConversionOptions {
  ConversionMode mode;
  mlir::ConversionConfig config;
};

/// A conversion is always atomic. Returns, in order, the ops that an analysis
/// could legalize, or those that a partial conversion could not.
llvm::Expected<std::vector<mlir::Operation *>>
applyConversion(mlir::Operation *op, const Job &job, const Target &target,
                const ConversionOptions &options);

/// Does what the `reconcile-unrealized-casts` pass does, and returns the casts
/// that remain.
llvm::SmallVector<mlir::Operation *> reconcileCasts(mlir::Operation *root);

/// The conversion that is under way, as its patterns and callbacks see it.
class Conversion {
public:
  /// The one that the innermost run on this thread is, or null.
  static Conversion *current();

  /// Whether `op` is a cast that the driver has inserted for now, and will
  /// erase without notice.
  virtual bool isPendingCast(mlir::Operation *op) const = 0;

  /// Whether `op` has been replaced or erased, and only waits for the commit.
  virtual bool isReplaced(mlir::Operation *op) const = 0;

  /// What has replaced `value` so far, or else `value`.
  virtual ConversionState::Values getReplacement(mlir::Value value) const = 0;

  // These are about the pattern that is running.

  /// It is replacing `op` with `values`, or erasing it.
  virtual void noteReplaced(mlir::Operation *op, mlir::ValueRange values) = 0;
  /// It erased `op`, whose users must then all go too.
  virtual void noteErasedWithUses(mlir::Operation *op) = 0;
  /// It neither replaced nor updated its root.
  virtual void noteLeftRoot() = 0;
  /// It did what a rollback does not undo.
  virtual void noteIrreversible() = 0;

  /// What the driver points at until it ends.
  llvm::DenseMap<const mlir::TypeConverter *, std::shared_ptr<void>> converters;

protected:
  ~Conversion() = default;
};

} // namespace lathe

#endif // LATHE_ENGINE_CONVERSION_CONVERSION_H
