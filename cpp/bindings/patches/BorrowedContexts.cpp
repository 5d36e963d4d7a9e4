//===- BorrowedContexts.cpp - Contexts that Python does not own -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Handles.h"
#include "bindings/patches/Patches.h"
#include "bindings/patches/Registry.h"
#include "engine/analysis/Changes.h"
#include "mlir-c/Bindings/Python/Interop.h"
#include "mlir/CAPI/Pass.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

/// Makes `wrapper`, a new `ir.Context`, stand for the context at `address`. It
/// must not die before `returnContext`, or it would destroy that context.
static void borrowContext(PyMlirContext &wrapper, uintptr_t address) {
  // From here on, the process runs MLIR's passes.
  static auto &unheard [[maybe_unused]] =
      *new UnheardChanges(/*possible=*/true);
  std::destroy_at(&wrapper);
  new (&wrapper) PyMlirContext(wrap(reinterpret_cast<MLIRContext *>(address)));
}

/// Returns `object` as a `Handle` if it is one of `context`.
template <typename Handle>
static Handle *handleIn(PyMlirContext &context, nb::handle object) {
  if (!nb::isinstance<Handle>(object) || !nb::inst_ready(object))
    return nullptr;
  Handle *handle = nb::inst_ptr<Handle>(object);
  if constexpr (std::is_base_of_v<BaseContextObject, Handle>)
    return handle->getContext().get() == &context ? handle : nullptr;
  else
    return handle->getParentOperation()->getContext().get() == &context
               ? handle
               : nullptr;
}

static bool isPassManagerIn(PyMlirContext &context, nb::handle object) {
  static nb::handle type =
      nb::module_::import_("mlir.passmanager").attr("PassManager");
  if (!nb::isinstance(object, type) || !nb::inst_ready(object))
    return false;
  nb::object capsule = object.attr(MLIR_PYTHON_CAPI_PTR_ATTR);
  return unwrap(mlirPythonCapsuleToPassManager(capsule.ptr()))->getContext() ==
         unwrap(context.get());
}

template <typename... Handles>
static bool isAnyIn(PyMlirContext &context, nb::handle object) {
  return (handleIn<Handles>(context, object) || ...);
}

/// Makes every handle of the context raise, since they cannot keep it alive,
/// and leaves `wrapper` with an empty context of its own.
static void returnContext(PyMlirContext &wrapper) {
  std::vector<nb::object> objects = handles::allInstances();
  for (nb::handle object : objects)
    if (isAnyIn<PyOperation, PyValue, PyBlock, PyRegion>(wrapper, object))
      handles::registry.abandon(object.ptr());
  // These have no expired state, but nanobind refuses an unconstructed object.
  for (nb::handle object : objects)
    if (isAnyIn<PyType, PyAttribute, PyLocation, PyAffineExpr, PyAffineMap,
                PyIntegerSet, PyModule, PyDialectDescriptor>(wrapper, object) ||
        isPassManagerIn(wrapper, object))
      nb::inst_destruct(object);

  // The old object is overwritten: its destructor would destroy the context.
  new (&wrapper) PyMlirContext(mlirContextCreateWithThreading(false));
}

void patches::bindBorrowedContexts(nb::module_ &m) {
  m.def("borrow_context", borrowContext);
  m.def("return_context", returnContext);
}
