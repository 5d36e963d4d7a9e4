//===- Outcome.cpp - The outcome of a run, for Python ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Outcome.h"

using namespace mlir;
using namespace lathe;

nb::str lathe::text(StringRef string) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(string.data(), string.size(), "replace"));
}

static nb::tuple sketch(const OpSketch &op) {
  return nb::make_tuple(text(op.name.getStringRef()), toPython(op.loc));
}

template <typename Range, typename Function>
static nb::list mapped(Range &&range, Function convert) {
  nb::list list;
  for (auto &element : range)
    list.append(convert(element));
  return list;
}

nb::tuple lathe::identity(const PatternLibrary &library, unsigned pattern) {
  const PatternLibrary::Entry &entry = library.getEntries()[pattern];
  return nb::make_tuple(text(entry.name), text(entry.source),
                        text(entry.root ? entry.root->getStringRef() : ""));
}

const char *lathe::nameOf(StepKind kind) {
  static const char *const names[] = {"pattern", "fold", "dead-code",
                                      "constants"};
  return names[static_cast<int>(kind)];
}

const char *lathe::nameOf(StopReason reason) {
  static const char *const names[] = {"finished",      "unreported-change",
                                      "config-limit",  "rewrite-bound",
                                      "endless-loop",  "analyzed",
                                      "not-legalized", "invalid-ir",
                                      "refused",       "raised"};
  return names[static_cast<int>(reason)];
}

nb::tuple lathe::toPython(const Step &step, const PatternLibrary &library) {
  nb::object pattern = nb::none();
  if (step.kind == StepKind::Pattern)
    pattern = identity(library, step.pattern);
  return nb::make_tuple(nameOf(step.kind), pattern, step.index,
                        sketch(step.root));
}

nb::tuple lathe::toPython(const Outcome &outcome,
                          const PatternLibrary &library) {
  nb::list counts;
  for (auto [pattern, count] : llvm::enumerate(outcome.counts))
    if (count.tried)
      counts.append(nb::make_tuple(identity(library, pattern), count.tried,
                                   count.applied));

  auto event = [&](const Event &event) {
    nb::object step = nb::none();
    if (event.step)
      step = toPython(*event.step, library);
    return nb::make_tuple(text(event.kind), step, mapped(event.ops, sketch),
                          mapped(event.details, text), event.count);
  };
  auto link = [&](const Link &link) {
    return nb::make_tuple(toPython(link.step, library), link.signature,
                          link.state, link.weight, link.growth, link.fresh,
                          link.inPlace, link.feedsOnParent);
  };
  auto chain = [&](const std::vector<Link> &links) {
    return mapped(links, link);
  };
  auto accumulated = [&](const AccumulatedOp &op) {
    return nb::make_tuple(identity(library, op.pattern),
                          text(op.name.getStringRef()), op.count);
  };
  return nb::make_tuple(
      outcome.changed, nameOf(outcome.stopReason), outcome.iterations, counts,
      mapped(outcome.events, event), mapped(outcome.chains, chain),
      mapped(outcome.accumulated, accumulated));
}
