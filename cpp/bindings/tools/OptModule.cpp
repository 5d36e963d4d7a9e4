//===- OptModule.cpp - The _lathe_opt._main extension ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// This is apart from `mlir_lathe._lathe`, and uses none of upstream's bindings,
// so that `lathe-opt` loads neither unless it has a plug-in.

#include "engine/tools/OptMain.h"
#include "interpose/Interpose.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace lathe;

/// Arguments travel as bytes, since a path need not be text.
static std::vector<std::string> toStrings(const std::vector<nb::bytes> &args) {
  std::vector<std::string> strings;
  for (const nb::bytes &arg : args)
    strings.emplace_back(arg.c_str(), arg.size());
  return strings;
}

static nb::bytes toBytes(const std::string &string) {
  return nb::bytes(string.data(), string.size());
}

/// Calls a method of `hooks` with the address of `context`, and `more`.
template <typename... More>
static bool notify(nb::handle hooks, const char *method,
                   mlir::MLIRContext *context, More... more) {
  try {
    return hooks.attr(method)(reinterpret_cast<uintptr_t>(context), more...)
        .is(Py_True);
  } catch (nb::python_error &error) {
    error.discard_as_unraisable(method);
    return false;
  }
}

static bool run(nb::handle hooks, nb::bytes output) {
  ContextHooks forward{
      [=](mlir::MLIRContext *context) {
        return mlir::success(notify(hooks, "context_created", context));
      },
      [=](mlir::MLIRContext *context, llvm::StringRef pipeline) {
        notify(hooks, "pipeline_starting", context, toBytes(pipeline.str()));
      },
      [=](mlir::MLIRContext *context, bool passed) {
        notify(hooks, "pipeline_ended", context, passed);
      },
      [=](mlir::MLIRContext *context) {
        return notify(hooks, "context_destroying", context);
      }};
  return succeeded(
      runOpt(hooks.is_none() ? nullptr : &forward, output.c_str()));
}

NB_MODULE(_main, m) {
  installRepairs();
  if (llvm::Error error = applyRedirections())
    throw std::runtime_error(llvm::toString(std::move(error)));
  m.def("expand_response_files", [](const std::vector<nb::bytes> &args) {
    nb::list expanded;
    for (const std::string &arg : expandResponseFiles(toStrings(args)))
      expanded.append(toBytes(arg));
    return expanded;
  });
  m.def("parse_command_line",
        [](const std::vector<nb::bytes> &args,
           std::vector<std::string> dialects, std::vector<FlagDefinition> own) {
          nb::dict flags;
          for (const auto &[name, value] : parseOptCommandLine(
                   toStrings(args), std::move(dialects), std::move(own)))
            flags[name.c_str()] = toBytes(value);
          return flags;
        });
  m.def("run", run, nb::arg("hooks").none(), nb::arg("output"));
}
