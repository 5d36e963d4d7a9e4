//===- Factory.h - Making handles quickly ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_PATCHES_FACTORY_H
#define LATHE_BINDINGS_PATCHES_FACTORY_H

// These give what upstream's own factories give, without the lookups by name
// and the calls through Python that make up most of their cost.

#include "bindings/base/Upstream.h"

namespace lathe {

/// Returns the handle that `object` is, or null. `nb::try_cast` would look the
/// class up each time.
template <typename Handle>
Handle *tryHandle(nb::handle object) {
  static auto *type =
      reinterpret_cast<PyTypeObject *>(nb::type<Handle>().ptr());
  return PyObject_TypeCheck(object.ptr(), type) && nb::inst_ready(object)
             ? nb::inst_ptr<Handle>(object)
             : nullptr;
}

template <typename Handle>
nb::object allocateHandle() {
  static nb::handle type = nb::type<Handle>();
  return nb::inst_alloc(type);
}

template <typename Handle, typename... Arguments>
nb::object makeHandle(Arguments &&...arguments) {
  nb::object object = allocateHandle<Handle>();
  new (nb::inst_ptr<Handle>(object))
      Handle(std::forward<Arguments>(arguments)...);
  nb::inst_mark_ready(object);
  return object;
}

upstream::PyMlirContextRef contextRef(mlir::MLIRContext *context);
nb::object makeValue(mlir::Value value, upstream::PyOperationRef owner);
nb::object makeType(mlir::Type type);
/// Returns `list[key]`, which patterns ask for more than anything else. Returns
/// null to leave it to upstream: without a `HandleCache`, and for any other key
/// than a position in the list.
nb::object makeOperand(upstream::PyOpOperandList &list, nb::handle key);

/// Returns an `ir.Operation`, which is cheaper to make than a view. It keeps
/// alive the `ir.Module` or the handle that owns the IR, or else `owner`.
upstream::PyOperationRef handleOf(mlir::Operation *op);
upstream::PyOperationRef handleOf(mlir::Operation *op,
                                  upstream::PyMlirContextRef context,
                                  nb::object owner);
nb::object viewOf(upstream::PyOperationRef &op);

/// Returns the op around `block`, or the root of the conversion that has erased
/// it. Throws if there is neither.
mlir::Operation *keeperOf(mlir::Block *block);

/// Like `handleOf`, but may return the handle that it returned last.
upstream::PyOperationRef sharedHandleOf(mlir::Operation *op);

/// While it lives, this thread remembers what it looks up for the IR
/// around `op`.
struct HandleCache {
  explicit HandleCache(mlir::Operation *op);
  HandleCache(const HandleCache &) = delete;
  ~HandleCache();

  upstream::PyMlirContextRef context;
  nb::object owner;
  /// Null for an op whose view only upstream can make.
  llvm::SmallDenseMap<mlir::OperationName, nb::object> viewClasses;
  /// Whether the values of a kind of type get a class of their own.
  llvm::SmallDenseMap<mlir::TypeID, bool> hasCaster;
  llvm::SmallDenseMap<mlir::Type, nb::object> types;
  std::optional<upstream::PyOperationRef> shared;
  HandleCache *outer;
};

/// The class of an op of a Python dialect.
std::optional<nb::object> definedClassOf(mlir::OperationName name);

/// Lets the subclasses of `cls` have further bases. Nanobind's metaclass
/// refuses that, and can be neither subclassed nor changed from Python, so this
/// replaces its `tp_init`.
void allowMixins(nb::handle cls);

// Upstream keeps a stack of default contexts, locations and insertion points
// for each thread. These are its own accessors, less their costly casts.

/// All of these are for use inside `callPython`.
mlir::Location defaultLocation();
nb::handle defaultInsertionPoint();
void setDefaultInsertionPoint(const upstream::PyOperationRef &before,
                              mlir::Block *block);

/// Moves the insertion points on the stack past `op`, which is about to be
/// erased, as MLIR's rewriter does with its own.
void stepOver(mlir::Operation *op);

namespace patches {
/// What the patches ask of the package's dialects. Each gives None, or false,
/// for MLIR's own.
struct DefinedClasses {
  nb::object (*ofOp)(mlir::OperationName);
  nb::object (*ofTypeOrAttribute)(mlir::TypeID, mlir::Dialect *);
  /// Whether a dialect of the context has hooks, which keep it on one thread.
  bool (*needsOneThread)(mlir::MLIRContext *);
};

/// Null until the first such dialect is loaded.
inline const DefinedClasses *definedClasses = nullptr;
} // namespace patches

} // namespace lathe

#endif // LATHE_BINDINGS_PATCHES_FACTORY_H
