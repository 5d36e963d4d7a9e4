//===- Driver.cpp - Running a conversion from Python ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/support/Callback.h"
#include "engine/conversion/ConversionDriver.h"

using namespace mlir;
using namespace lathe;

/// `rule` is a bool, or a predicate that returns one or None.
static Target::Rule ruleOf(nb::handle rule) {
  if (nb::isinstance<nb::bool_>(rule))
    return {nb::cast<bool>(rule) ? Legality::Legal : Legality::Illegal};
  auto ask = [rule](Operation *op) {
    Legality legality = Legality::DynamicallyIllegal;
    (void)callPython(op->getLoc(), [&] {
      // Not even `op` may change here, since nothing would undo that.
      Frame frame(Run::current()->getRoots().front(), "a legality predicate");
      nb::object answer = rule(toPython(op));
      if (answer.is_none())
        legality = Legality::Unknown;
      else if (bool(nb::bool_(answer)))
        legality = Legality::Legal;
    });
    return legality;
  };
  return {Legality::Unknown, ask};
}

static void checkDialect(StringRef name, MLIRContext *context) {
  std::vector<StringRef> known = context->getAvailableDialects();
  for (Dialect *dialect : context->getLoadedDialects())
    if (!llvm::is_contained(known, dialect->getNamespace()))
      known.push_back(dialect->getNamespace());
  if (llvm::is_contained(known, name) || context->allowsUnregisteredDialects())
    return;
  std::string advice = suggest(name, known);
  throw UsageError("there is no dialect named '" + name + "' in this context" +
                   advice);
}

/// `rules` is what `ConversionTarget` makes of itself, and lends its
/// predicates.
static Target targetOf(nb::handle rules, MLIRContext *context) {
  Target target;
  for (auto [name, rule] : nb::cast<nb::dict>(rules[0]))
    target.ops[opNameFromPython(name, context)] = ruleOf(rule);
  for (auto [name, rule] : nb::cast<nb::dict>(rules[1])) {
    checkDialect(nb::cast<std::string_view>(name), context);
    target.dialects[nb::cast<std::string_view>(name)] = ruleOf(rule);
  }
  if (nb::object rule = rules[2]; !rule.is_none())
    target.unknown = ruleOf(rule);
  for (auto [name, rule] : nb::cast<nb::dict>(rules[3]))
    target.recursive[opNameFromPython(name, context)] = ruleOf(rule);
  return target;
}

/// Returns what `runJob` does, and the ops that `applyConversion` lists.
static nb::tuple convert(nb::handle root, nb::handle job, nb::handle rules,
                         int mode, nb::handle config) {
  Operation *op = fromPython<Operation *>(root);
  Target target = targetOf(rules, op->getContext());
  ConversionOptions options{ConversionMode(mode), {}};
  options.config.foldingMode =
      DialectConversionFoldingMode(nb::cast<int>(config[0]));
  options.config.buildMaterializations = nb::cast<bool>(config[1]);
  options.config.attachDebugMaterializationKind = nb::cast<bool>(config[2]);

  std::vector<Operation *> ops;
  nb::object concluded = runJob(op, job, [&](const Job &job) {
    return applyConversion(op, job, target, options).moveInto(ops);
  });
  return nb::make_tuple(concluded, toPythonList(ops));
}

void lathe::bindConversionDriver(nb::module_ &m) {
  m.def("apply_conversion", convert);
  m.def(
      "reconcile_casts",
      [](nb::handle root) {
        Operation *op = fromPython<Operation *>(root);
        Frame::checkNoneAround(op, "reconcile_unrealized_casts");
        return toPythonList(reconcileCasts(op));
      },
      nb::arg().none());
}
