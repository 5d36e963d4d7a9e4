//===- Host.h - What a run needs from the interpreter ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_HOST_H
#define LATHE_ENGINE_RUN_HOST_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// Told about IR that the interpreter's handles may point at.
class HandleListener {
public:
  virtual ~HandleListener() = default;

  /// Neither covers nested IR.
  virtual void willErase(mlir::Operation *op) = 0;
  virtual void willErase(mlir::Block *block) = 0;
  virtual void didMove(mlir::Block *block) = 0;
};

class Host : public HandleListener {
public:
  /// `argument` has been freed already, and is only an address.
  virtual void didEraseArgument(const void *argument) = 0;

  /// Remembers that `copy` is a copy of `original`, both the address of an op,
  /// a region, a block or a value.
  virtual void noteCopy(const void *original, void *copy) = 0;
  /// Points the handles that existed at `noteCopy` at the copies.
  virtual void switchToCopies() = 0;

  /// Whether a callback has raised. This is cheap.
  virtual bool hasRaised() = 0;
  /// Lets a pending Ctrl-C raise.
  virtual void pollSignals() = 0;
  /// While muted, callbacks fail without running.
  virtual void muteCallbacks(bool muted) = 0;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_HOST_H
