//===- Conversion.h - MLIR's conversion driver, observed ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_CONVERSION_CONVERSION_H
#define LATHE_ENGINE_CONVERSION_CONVERSION_H

#include "engine/conversion/Legalization.h"
#include "engine/rewrite/Drivers.h"

namespace lathe {

enum class ConversionMode { Full, Partial, Analysis };

struct ConversionOptions {
  ConversionMode mode;
  mlir::ConversionConfig config;
};

/// What a conversion saw besides its `Outcome`. See `LegalizationRecorder`.
struct ConversionResult {
  std::vector<Legalization> all, rolledBack;
  std::optional<Legalization> failure;
  /// Errors that MLIR reported on the way to a failure.
  std::vector<std::string> errors;
  /// In order: the ops that an analysis could legalize, or those that a partial
  /// conversion could not.
  std::vector<mlir::Operation *> ops;
};

/// A conversion is always atomic. Besides the events of `Checker`, it records
/// `leftover-cast` (see `explainLeftoverCast`), and `left-illegal` (the op) if
/// the driver succeeds although an op is illegal.
llvm::Expected<Outcome> applyConversion(mlir::Operation *op, const Job &job,
                                        const Target &target,
                                        const ConversionOptions &options,
                                        ConversionResult &result);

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

  /// It is replacing or erasing `op`.
  virtual void noteReplaced(mlir::Operation *op) = 0;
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
