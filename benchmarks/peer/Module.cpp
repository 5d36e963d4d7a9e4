//===- Module.cpp - The cpp_peer extension --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Bindings/Python/IRCore.h"
#include "mlir/CAPI/IR.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using mlir::FrozenRewritePatternSet;
using namespace mlir::python::MLIR_BINDINGS_PYTHON_DOMAIN;

NB_MODULE(cpp_peer, m) {
  nanobind::class_<FrozenRewritePatternSet>(m, "Patterns")
      .def("__init__",
           [](FrozenRewritePatternSet *self, const std::string &name,
              PyMlirContext &context) {
             new (self) FrozenRewritePatternSet(
                 peer::patterns(name, unwrap(context.get())));
           })
      .def_static("computing",
                  [](PyMlirContext &context) {
                    return peer::computingPatterns(unwrap(context.get()));
                  })
      .def("apply", [](FrozenRewritePatternSet &self, PyModule &module) {
        return succeeded(applyPatternsGreedily(unwrap(module.get()), self));
      });
}
