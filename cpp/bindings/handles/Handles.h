//===- Handles.h - Every live handle, by what it points at ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_HANDLES_HANDLES_H
#define LATHE_BINDINGS_HANDLES_HANDLES_H

// Upstream makes a new Python object each time that it hands out an op, a value
// or a block, and never tells one that its IR is gone. We see each handle being
// allocated and freed, and so can find those of an op in constant time.
//
// An expired op handle raises by upstream's own check. The others point at a
// placeholder, which `checkLive` recognizes. All of this needs the GIL.

#include "bindings/support/Interop.h"

namespace lathe::handles {

void startTracking();

/// Every live object of a class that nanobind made, handle or not.
std::vector<nb::object> allInstances();

/// Expires the handles to `op`, its results, its operands and its regions.
void expire(mlir::Operation *op);
/// Expires the handles to `block` and its arguments.
void expire(mlir::Block *block);
/// Erases `op`, whatever uses it, and expires the handles to all in it.
void destroy(mlir::Operation *op);
/// Expires handles by address alone, for IR that has been freed already.
void expireAddress(const void *address);
void expireArgumentAddress(const void *address);

/// Unlike `PyOperation::get`, this never throws.
bool pointsAt(upstream::PyOperation &handle, mlir::Operation *op);

/// Whether any handle points at `address`.
bool exist(const void *address);

/// All that handles point at.
llvm::DenseSet<const void *> addresses();

/// Handles keep the op that owns their block, and must follow when it moves.
void reparent(mlir::Block *block);

/// Undoes what upstream did to a handle of `op` ahead of a call that we then
/// refused: marking it as erased or as detached.
void reinstate(mlir::Operation *op);

/// Whether upstream is freeing an op handle, during which nothing may throw.
bool inDestructor();

/// Throws a `UsageError` if `address` is a placeholder.
void checkLive(const void *address);

/// Indexes all recent handles, which makes `expire` as cheap as it can be.
void settle();

/// Lists the handles that this thread makes while it is the innermost journal.
class Journal {
public:
  Journal();
  Journal(const Journal &) = delete;
  ~Journal();

  using Owner = llvm::PointerUnion<mlir::Operation *, mlir::Block *>;
  /// For each handle that was made since the last call and is still held, says
  /// what it points at and which op or block that will be freed with.
  void drain(llvm::function_ref<void(const void *address, Owner)> survivor);

  std::vector<PyObject *> made;

private:
  Journal *outer;
};

/// Handles that may have to be pointed at a copy of their IR.
class Redirection {
public:
  bool add(const void *address);
  /// This also revives those that have expired since `add`.
  void apply(llvm::function_ref<void *(const void *)> copyOf);

private:
  std::vector<std::pair<nb::object, const void *>> targets;
};

} // namespace lathe::handles

#endif // LATHE_BINDINGS_HANDLES_HANDLES_H
