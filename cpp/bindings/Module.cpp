//===- Module.cpp - The mlir_lathe._lathe extension -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/base/Upstream.h"

using namespace lathe;

static void translateUsageError(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const UsageError &error) {
    setUsageError(error.what());
  }
}

NB_MODULE(_lathe, m) {
  nb::register_exception_translator(translateUsageError);
  bindPatches(m);
  bindRewriter(m);
  bindPatterns(m);
  bindDrivers(m);
  bindConverter(m);
  bindConversionPatterns(m);
  bindConversionDriver(m);
  bindDialects(m);
  bindInterfaces(m);
  bindPasses(m);
  bindParser(m);
  bindLog(m);
  bindRules(m);
  bindLibrary(m);
  bindAnalysis(m);
  bindActions(m);
}
