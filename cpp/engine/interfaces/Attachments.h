//===- Attachments.h - Interfaces that are given to any op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_INTERFACES_ATTACHMENTS_H
#define LATHE_ENGINE_INTERFACES_ATTACHMENTS_H

// These models know nothing of an op's fields. Each method asks the hook of the
// same name, so any registered op can have them, whoever defines it.

#include "engine/dialect/Origin.h"

namespace lathe {

/// Gives the ops called `name` the interface that ODS calls `interface`. Fails
/// if C++ has given them one.
llvm::Error attachInterface(mlir::RegisteredOperationName name,
                            llvm::StringRef interface,
                            std::shared_ptr<Origin> origin);

/// Whether such ops have one of the interfaces that can be attached.
bool hasInterface(mlir::OperationName name, llvm::StringRef interface);

/// Moves `consumer` into the nest of `loops`, and tells nobody. Returns the new
/// loops and then its tile, or else why not; it may have begun all the same.
llvm::Expected<llvm::SmallVector<mlir::Operation *>>
fuseConsumer(mlir::Operation *consumer,
             llvm::ArrayRef<mlir::Operation *> loops);

/// Makes each op of the transform dialect run as the action `apply-transform`,
/// and follow that by `transform-failure` if it fails. Does nothing unless the
/// dialect is loaded.
void announceTransforms(mlir::MLIRContext *context);

/// Runs the transform op `entry` on `payload`, and emits what goes wrong.
mlir::LogicalResult applyTransform(mlir::Operation *payload,
                                   mlir::Operation *entry);

/// The module that `transform-preload-library` fills, or null.
mlir::Operation *getTransformLibrary(mlir::MLIRContext *context);

} // namespace lathe

#endif // LATHE_ENGINE_INTERFACES_ATTACHMENTS_H
