//===- Rules.cpp - What lowering a rule asks about ops --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Factory.h"
#include "bindings/rewrite/Rewrite.h"
#include "engine/rules/KnownOps.h"
#include "engine/support/Verifier.h"

#include <nanobind/stl/pair.h>

using namespace mlir;
using namespace lathe;

/// The least and the most.
using Count = std::pair<unsigned, std::optional<unsigned>>;

namespace {
/// Reads a count from the four traits that ODS has for it.
template <template <typename> class Zero, template <typename> class One,
          template <unsigned> class Exactly, template <unsigned> class AtLeast>
struct Counter {
  template <unsigned N = 8>
  static Count of(OperationName name) {
    if (name.hasTrait<AtLeast<N>::template Impl>())
      return {N, std::nullopt};
    if constexpr (N > 1) {
      return name.hasTrait<Exactly<N>::template Impl>() ? Count{N, N}
                                                        : of<N - 1>(name);
    } else {
      return name.hasTrait<One>()    ? Count{1, 1}
             : name.hasTrait<Zero>() ? Count{0, 0}
                                     : Count{0, std::nullopt};
    }
  }
};
} // namespace

/// Returns the fields of a `mlir_lathe.rewrite.lowering.registry.Registered`.
static nb::tuple describeOp(nb::handle given, nb::handle context) {
  using namespace OpTrait;
  OperationName name = Reader{fromPython<MLIRContext *>(context)}.opName(given);
  nb::list attributes;
  for (StringAttr attribute : name.getAttributeNames())
    attributes.append(attribute.str());
  std::optional<nb::object> cls = definedClassOf(name);
  return nb::make_tuple(
      Counter<ZeroOperands, OneOperand, NOperands, AtLeastNOperands>::of(name),
      Counter<ZeroResults, OneResult, NResults, AtLeastNResults>::of(name),
      Counter<ZeroRegions, OneRegion, NRegions, AtLeastNRegions>::of(name),
      Counter<ZeroSuccessors, OneSuccessor, NSuccessors,
              AtLeastNSuccessors>::of(name),
      attributes, mayInferResultTypes(name), hasImplicitBody(name),
      name.hasTrait<Elementwise>() && keepsOperandType(name),
      cls ? cls
          : upstream::PyGlobals::get().lookupOperationClass(
                name.getStringRef()));
}

/// Returns what `check` reports about `op`, if it fails.
static std::optional<std::string> complaintOf(Operation *op,
                                              function_ref<bool()> check) {
  auto complaint = Verifier(op->getContext()).check(op->getLoc(), check);
  return complaint ? std::optional(complaint->message) : std::nullopt;
}

void lathe::bindRules(nb::module_ &m) {
  m.def("describe_op", describeOp);
  m.def("verify_alone", [](nb::handle draft) {
    Operation *op = fromPython<Operation *>(draft);
    return complaintOf(op, [&] { return verifiesAlone(op); });
  });
  m.def("build_implicit_body", [](nb::handle draft) {
    Operation *op = fromPython<Operation *>(draft);
    return complaintOf(op, [&] { return succeeded(buildImplicitBody(op)); });
  });
  m.def("verify_attribute",
        [](nb::handle draft, const std::string &key, nb::handle value) {
          Operation *op = fromPython<Operation *>(draft);
          NamedAttrList given;
          given.append(key, fromPython<Attribute>(value));
          return complaintOf(op, [&] {
            return succeeded(op->getName().verifyInherentAttrs(
                given, [&] { return emitError(op->getLoc()); }));
          });
        });
}
