//===- Library.cpp - MLIR's pattern sets, and tiling ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Patterns.h"
#include "bindings/rewrite/Rewriter.h"
#include "bindings/support/Callback.h"
#include "engine/library/RewriteSets.h"
#include "engine/library/Tiling.h"

using namespace mlir;
using namespace lathe;

static nb::dict listDescriptors(nb::handle context) {
  nb::dict options;
  for (RegisteredOperationName op :
       getPatternDescriptors(fromPython<MLIRContext *>(context))) {
    std::vector<std::string> names;
    for (StringAttr name : op.getAttributeNames())
      names.push_back(name.str());
    options[op.getStringRef().str().c_str()] = names;
  }
  return options;
}

static nb::dict listExtraSets() {
  nb::dict options;
  for (const ExtraSet &set : getExtraSets())
    options[set.name.str().c_str()] = set.option.str();
  return options;
}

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
  FusionControl decide = hasSingleUseProducer;
  if (!control.is_none())
    decide = [control, owner = library.owner](OpOperand *operand) {
      bool fuse = false;
      (void)callPython(operand->getOwner(), [&] {
        fuse = bool(nb::bool_(control(upstream::PyOpOperand(wrap(operand)))));
      });
      return fuse;
    };
  RewritePatternSet set(library.getContext());
  for (const ExtraSet &extra : getExtraSets())
    if (extra.name == name)
      extra.populate(set, decide);
  if (roots)
    orThrow(keepPatternsFor(set, *roots));
  nameAnonymousPatterns(set, name);
  library.add(std::move(set));
}

static nb::list iterationDomain(nb::handle op) {
  nb::list loops;
  for (DomainLoop loop :
       orThrow(getIterationDomain(fromPython<Operation *>(op))))
    loops.append(nb::make_tuple(loop.size, loop.isReduction));
  return loops;
}

static nb::tuple tileOp(const PyRewriter &rewriter, nb::handle handle,
                        nb::list sizes, std::vector<int64_t> interchange,
                        bool parallel, nb::list producers) {
  auto *op = fromPython<Operation *>(handle);
  TilingOptions options{{},
                        llvm::to_vector(interchange),
                        parallel,
                        fromPythonList<Operation *>(producers)};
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
  m.def("pattern_descriptors", listDescriptors);
  m.def("extra_sets", listExtraSets);
  m.def("add_described_set", addDescribedSet);
  m.def("add_extra_set", addExtraSet, nb::arg(), nb::arg(), any, any);

  m.def("is_tileable",
        [](nb::handle op) { return isTileable(fromPython<Operation *>(op)); });
  m.def("iteration_domain", iterationDomain, any);
  m.def("tile", tileOp);
}
