//===- Patches.cpp - Installing the patches, and the small ones -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Patches.h"

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"
#include "engine/run/Run.h"
#include "interpose/Interpose.h"

#include "mlir/Bindings/Python/IRAttributes.h"
#include "llvm/Support/ThreadPool.h"

#include <pthread.h>
#include <unistd.h>

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

//===----------------------------------------------------------------------===//
// Integer attributes, which upstream passes through an `int64_t`
//===----------------------------------------------------------------------===//

static nb::object getIntegerValue(PyIntegerAttribute &handle) {
  auto attribute = cast<IntegerAttr>(unwrap(MlirAttribute(handle)));
  llvm::APSInt value(attribute.getValue(),
                     attribute.getType().isUnsignedInteger());
  if (value.isRepresentableByInt64())
    return nb::int_(value.getExtValue());
  return nb::steal(PyLong_FromString(
      toString(value, 16, value.isSigned()).c_str(), nullptr, 16));
}

static nb::object makeInteger(PyType &handle, nb::handle given) {
  Type type = unwrap(MlirType(handle));
  if (!type.isIntOrIndex())
    throw nb::value_error("an IntegerAttr needs an integer or index type");
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  APInt value;
  if (int64_t small; nb::try_cast(given, small)) {
    // As upstream does, this wraps round if the type is narrower.
    value = APInt(width, small, /*isSigned=*/true, /*implicitTrunc=*/true);
  } else {
    nb::object hexadecimal = nb::steal(PyNumber_ToBase(given.ptr(), 16));
    if (!hexadecimal)
      throw nb::python_error();
    auto [sign, digits] =
        StringRef(nb::borrow<nb::str>(hexadecimal).c_str()).split("0x");
    value = APInt(4 * digits.size() + 1, digits, 16);
    if (!sign.empty())
      value.negate();
    if (value.isNegative() ? !value.isSignedIntN(width) : !value.isIntN(width))
      throw std::overflow_error("the value needs more than the " +
                                std::to_string(width) + " bits of its type");
    value = value.sextOrTrunc(width);
  }
  return makeHandle<PyIntegerAttribute>(
      handle.getContext(), wrap(Attribute(IntegerAttr::get(type, value))));
}

static void widenIntegers() {
  nb::handle cls = nb::type<PyIntegerAttribute>();
  nb::object builtins = nb::module_::import_("builtins");
  cls.attr("get") = builtins.attr("staticmethod")(nb::cpp_function(
      makeInteger, nb::name("get"), nb::arg("type"), nb::arg("value")));
  cls.attr("value") =
      builtins.attr("property")(nb::cpp_function(getIntegerValue));
  cls.attr("__int__") = nb::cpp_function(getIntegerValue, nb::is_method());
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// As Python ends, it unwinds each daemon thread that wants the GIL back. Our
/// frames would then drop Python objects without it, so such a thread sleeps
/// instead, as all do from Python 3.14 on.
[[noreturn]] static void exitThread(void *result) {
  while (hasEnteredExtension)
    pause();
  pthread_exit(result);
}

static void adaptThreads() {
  // A context makes its pool with LLVM's virtual table, but upstream's bindings
  // have a private copy of that table for `ir.ThreadPool`.
  llvm::DefaultThreadPool ofContext;
  adaptPoolsLike(ofContext);
  adaptPoolsLike(*unwrap(PyThreadPool().get()));
  redirect(Importer::Interpreter, "pthread_exit", exitThread);
}

void lathe::bindPatches(nb::module_ &m) {
  installAssertionTrap();
  installRepairs();
  Run::registerHooks();
  patches::trackHandles();
  patches::checkReaders();
  patches::routeMutators();
  patches::followSymbols();
  patches::cacheValueTypes();
  patches::exposeDefinedClasses();
  widenIntegers();
  adaptThreads();
  orThrow(applyRedirections());

  m.def("redirected_symbols", getRedirectedSymbols);
  m.def("set_one_thread", setOneThread);
  patches::bindBorrowedContexts(m);
}
