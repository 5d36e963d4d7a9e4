//===- Factory.h - Making handles quickly ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_HANDLES_FACTORY_H
#define LATHE_BINDINGS_HANDLES_FACTORY_H

// These give what upstream's own factories give, without the lookups by name
// and the calls through Python that make up most of their cost.

#include "bindings/support/Interop.h"

namespace lathe {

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

/// Makes `ir.Value.type` use the `HandleCache`. It is most of what a short
/// pattern asks of `mlir.ir`.
void installTypeCache();

/// Like `handleOf`, but may return the handle that it returned last.
upstream::PyOperationRef sharedHandleOf(mlir::Operation *op);

/// While it lives, this thread remembers what it looks up for `context`.
struct HandleCache {
  explicit HandleCache(mlir::MLIRContext *context);
  HandleCache(const HandleCache &) = delete;
  ~HandleCache();

  upstream::PyMlirContextRef context;
  /// Null for an op whose view only upstream can make.
  llvm::SmallDenseMap<mlir::OperationName, nb::object> viewClasses;
  /// Whether the values of a kind of type get a class of their own.
  llvm::SmallDenseMap<mlir::TypeID, bool> hasCaster;
  llvm::SmallDenseMap<mlir::Type, nb::object> types;
  std::optional<upstream::PyOperationRef> shared;
  HandleCache *outer;
};

} // namespace lathe

#endif // LATHE_BINDINGS_HANDLES_FACTORY_H
