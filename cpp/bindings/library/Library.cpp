//===- Library.cpp - MLIR's pattern sets, and tiling ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/library/Library.h"
#include "bindings/rewrite/Rewrite.h"
#include "bindings/support/Callback.h"

#include "mlir/Interfaces/TilingInterface.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

using namespace mlir;
using namespace lathe;

static void addDescribedSet(PyLibrary &library, const std::string &name,
                            nb::handle descriptor) {
  RewritePatternSet set(library.getContext());
  ExceptionTrap trap;
  orThrow(populateFromDescriptor(set, fromPython<Operation *>(descriptor)));
  trap.rethrow();
  nameAnonymousPatterns(set, name);
  library.add(std::move(set));
}

/// The library borrows `control`.
static void addExtraSet(PyLibrary &library, const std::string &name,
                        nb::handle control,
                        std::optional<std::vector<std::string>> roots) {
  // As in MLIR's fusion pass.
  FusionControl decide = [](OpOperand *operand) {
    Operation *producer = operand->get().getDefiningOp();
    return producer && producer->hasOneUse();
  };
  if (!control.is_none())
    decide = [control, owner = library.owner](OpOperand *operand) {
      bool fuse = false;
      (void)callPython(operand->getOwner(), [&] {
        fuse = bool(nb::bool_(control(upstream::PyOpOperand(wrap(operand)))));
      });
      return fuse;
    };
  RewritePatternSet set(library.getContext());
  populateExtraSet(set, name, decide);
  if (roots)
    orThrow(keepPatternsFor(set, *roots));
  nameAnonymousPatterns(set, name);
  library.add(std::move(set));
}

static nb::tuple tileOp(const PyRewriter &rewriter, nb::handle handle,
                        nb::list sizes, std::vector<int64_t> interchange,
                        bool parallel, nb::list producers,
                        bool fuseDestinations) {
  auto *op = fromPython<Operation *>(handle);
  TilingOptions options{{},
                        llvm::to_vector(interchange),
                        parallel,
                        fromPythonList<Operation *>(producers),
                        fuseDestinations};
  for (nb::handle size : sizes) {
    if (nb::isinstance<nb::int_>(size))
      options.sizes.push_back(
          Builder(op->getContext()).getIndexAttr(nb::cast<int64_t>(size)));
    else
      options.sizes.push_back(fromPython<Value>(size));
  }
  llvm::Expected<Tiled> tiled = tile(rewriter.get(), op, options);
  rewriter.getFrame().check(tiled.takeError());
  return nb::make_tuple(toPythonList(tiled->loops), toPythonList(tiled->ops));
}

void lathe::bindLibrary(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def("pattern_descriptors", [](nb::handle context) {
    return getPatternDescriptors(fromPython<MLIRContext *>(context));
  });
  m.def("add_described_set", addDescribedSet);
  m.def("add_extra_set", addExtraSet, nb::arg(), nb::arg(), any, any);

  m.def("reduces_in_parts", [](nb::handle op) {
    return isa<PartialReductionOpInterface>(fromPython<Operation *>(op));
  });
  m.def("iteration_domain", [](nb::handle op) {
    return getIterationDomain(fromPython<Operation *>(op));
  });
  m.def("tile", tileOp);
}
