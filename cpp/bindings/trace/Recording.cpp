//===- Recording.cpp - The steps of a run, for Python ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/trace/Recording.h"

#include "bindings/support/Outcome.h"
#include "engine/support/Text.h"

using namespace mlir;
using namespace lathe;

namespace {
/// Makes one object for each text that recurs.
class Converter {
public:
  /// Edits need no library.
  explicit Converter(const PatternLibrary *library = nullptr)
      : library(library) {}

  nb::tuple convert(const Edit &edit);
  nb::tuple convert(const RecordedStep &recorded);
  nb::tuple convert(const Decline &decline);
  template <typename T>
  nb::list convert(const std::vector<T> &records) {
    nb::list list;
    for (const T &record : records)
      list.append(convert(record));
    return list;
  }

  /// The identities of the patterns that were met.
  nb::list patterns;
  /// The node, file, line and column of each op that was inserted and has them.
  nb::list locations;

private:
  nb::object shared(StringRef string);
  nb::object place(Location loc) { return shared(shorten(describe(loc))); }
  size_t number(unsigned pattern);

  const PatternLibrary *library;
  llvm::StringMap<nb::object> strings;
  llvm::DenseMap<unsigned, size_t> numbers;
};
} // namespace

nb::object Converter::shared(StringRef string) {
  nb::object &object = strings[string];
  if (!object)
    object = text(string);
  return object;
}

size_t Converter::number(unsigned pattern) {
  auto [entry, isNew] = numbers.try_emplace(pattern, numbers.size());
  if (isNew)
    patterns.append(identity(*library, pattern));
  return entry->second;
}

nb::tuple Converter::convert(const Edit &edit) {
  switch (edit.kind) {
  case Edit::Insert:
    if (auto at = edit.loc
                      ? Location(edit.loc)->findInstanceOf<FileLineColRange>()
                      : nullptr)
      locations.append(nb::make_tuple(edit.node, shared(at.getFilename()),
                                      at.getStartLine(), at.getStartColumn()));
    return nb::make_tuple(shared("insert"), edit.node, edit.parent, edit.before,
                          text(edit.text));
  case Edit::Move:
    return nb::make_tuple(shared("move"), edit.node, edit.parent, edit.before);
  case Edit::Update:
    return nb::make_tuple(shared("update"), edit.node, text(edit.text));
  case Edit::Erase:
    return nb::make_tuple(shared("erase"), edit.node);
  case Edit::Replace:
    return nb::make_tuple(shared("replace"), edit.node, text(edit.text));
  }
  llvm_unreachable("unknown kind of edit");
}

nb::tuple Converter::convert(const RecordedStep &recorded) {
  nb::object pattern = nb::none();
  if (auto *kind = std::get_if<StringRef>(&recorded.cause))
    return nb::make_tuple(shared(*kind), pattern, shared(""), shared(""),
                          recorded.root, convert(recorded.edits));
  const Step &step = std::get<Step>(recorded.cause);
  if (step.kind == StepKind::Pattern)
    pattern = nb::int_(number(step.pattern));
  return nb::make_tuple(
      shared(nameOf(step.kind)), pattern, shared(step.root.name.getStringRef()),
      place(step.root.loc), recorded.root, convert(recorded.edits));
}

nb::tuple Converter::convert(const Decline &decline) {
  return nb::make_tuple(decline.step, number(decline.pattern), decline.node,
                        shared(decline.root.name.getStringRef()),
                        place(decline.root.loc), shared(decline.reason));
}

nb::tuple lathe::toPython(const Recording &recording,
                          const PatternLibrary &library) {
  Converter converter(&library);
  nb::list input = converter.convert(recording.input);
  nb::list steps = converter.convert(recording.steps);
  nb::list declines = converter.convert(recording.declines);
  return nb::make_tuple(converter.patterns, input, steps, declines,
                        recording.inputCut, recording.stepsCut,
                        recording.declinesCut, converter.locations,
                        text(recording.function));
}

static nb::tuple takeEdits(Mirror &mirror) {
  Converter converter;
  nb::list edits = converter.convert(mirror.takeEdits());
  return nb::make_tuple(edits, converter.locations);
}

void lathe::bindTrace(nb::module_ &m) {
  nb::class_<Mirror> mirror(m, "Mirror");
  mirror.def(nb::init<>())
      .def("start",
           [](Mirror &self, nb::handle root) {
             return self.start(fromPython<Operation *>(root),
                               Recording::kInputBudget);
           })
      .def("resynchronize", &Mirror::resynchronizeUnaided)
      .def("take_edits", takeEdits)
      .def("lookup", [](Mirror &self, nb::handle op) {
        return self.lookup(fromPython<Operation *>(op));
      });
  mirror.attr("EDIT_COST") = Mirror::kOverhead;
  mirror.attr("RECORD_COST") = Recording::kRecordCost;
  mirror.attr("STEP_BUDGET") = Recording::kStepBudget;
  mirror.attr("DECLINE_BUDGET") = Recording::kDeclineBudget;
  mirror.attr("MAX_REASON_LENGTH") = Recording::kMaxReasonLength;
  m.def("function_around", [](nb::handle op) {
    return text(functionAround(fromPython<Operation *>(op)));
  });
}
