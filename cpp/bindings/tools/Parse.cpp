//===- Parse.cpp - Parsing without verification ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Interop.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace lathe;
using namespace mlir;

/// Every parser of `mlir.ir` verifies, so none can read IR that is invalid.
static nb::object parseUnverified(const nb::bytes &source,
                                  const std::string &sourceName,
                                  upstream::DefaultingPyMlirContext context) {
  upstream::PyMlirContext::ErrorCapture errors(context->getRef());
  ParserConfig config(unwrap(context->get()), /*verifyAfterParse=*/false);
  // Bytecode must be aligned like the resources in it, as a mapped file is.
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      source.size(), sourceName, llvm::Align(4096));
  if (!copy)
    throw std::bad_alloc();
  llvm::copy(StringRef(source.c_str(), source.size()), copy->getBufferStart());
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
      copy->getMemBufferRef().getBuffer(), config, sourceName);
  if (!module)
    throw upstream::MLIRError("Unable to parse module assembly", errors.take());
  return upstream::PyModule::forModule(wrap(module.release())).releaseObject();
}

void lathe::bindParser(nb::module_ &m) {
  m.def("parse_unverified", parseUnverified, nb::arg("source"),
        nb::arg("source_name"), nb::arg("context").none());
}
