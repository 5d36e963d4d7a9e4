//===- Log.cpp - Events, for Python ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Interop.h"
#include "engine/rewrite/PatternLibrary.h"

using namespace mlir;
using namespace lathe;

nb::str lathe::text(StringRef string) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(string.data(), string.size(), "replace"));
}

nb::tuple lathe::identity(const PatternLibrary &library, unsigned pattern) {
  const PatternLibrary::Entry &entry = library.getEntries()[pattern];
  return nb::make_tuple(text(entry.name), text(entry.source),
                        text(entry.root ? entry.root->getStringRef() : ""));
}

namespace {
struct PyLog {
  Log log;
  nb::object context;
  const PatternLibrary *library;
  nb::object owner;
};

class LogReader {
public:
  explicit LogReader(const PyLog &source) : source(source) {}
  nb::object next();

private:
  nb::object popTuple(size_t size) {
    nb::object tuple = nb::steal(PyTuple_New(size));
    if (!tuple)
      throw nb::python_error();
    while (size--)
      PyTuple_SET_ITEM(tuple.ptr(), size, stack.pop_back_val().release().ptr());
    return tuple;
  }

  /// Makes one object for each name, class and pattern.
  nb::handle shared(Log::Tag tag, uint64_t word) {
    nb::object &object = known[word];
    const char *pointer = reinterpret_cast<const char *>(word);
    if (object)
      return object;
    if (tag == Log::Tag::Pattern)
      object =
          types.attr("PatternId").attr("read")(identity(*source.library, word));
    else if (tag == Log::Tag::Name)
      object = text(StringAttr::getFromOpaquePointer(pointer).getValue());
    else
      object = tag == Log::Tag::Literal ? nb::object(text(pointer))
                                        : types.attr(pointer);
    return object;
  }

  const PyLog &source;
  size_t offset = 0;
  nb::module_ types = nb::module_::import_("mlir_lathe.events.log");
  DenseMap<uint64_t, nb::object> known;
  SmallVector<nb::object> stack;
};
} // namespace

/// The constructor of a named tuple is Python code, and three times as slow.
static nb::object makeNamedTuple(nb::handle type, nb::handle fields) {
  PyObject *made =
      PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject *>(type.ptr()),
                          nb::make_tuple(fields).ptr(), nullptr);
  return made ? nb::steal(made) : throw nb::python_error();
}

nb::object LogReader::next() {
  using Tag = Log::Tag;
  while (offset < source.log.size()) {
    switch (auto [tag, word] = source.log.read(offset); tag) {
    case Tag::None:
      stack.push_back(nb::none());
      break;
    case Tag::Bool:
      stack.push_back(nb::bool_(word != 0));
      break;
    case Tag::Number:
      stack.push_back(nb::int_(word));
      break;
    case Tag::Text:
      stack.push_back(text(source.log.readText(offset, word)));
      break;
    case Tag::Loc:
      stack.push_back(toPython(
          Location::getFromOpaquePointer(reinterpret_cast<void *>(word))));
      break;
    case Tag::Tuple:
      stack.push_back(popTuple(word));
      break;
    case Tag::Record:
      stack.back() = makeNamedTuple(shared(tag, word), stack.back());
      break;
    case Tag::Event:
      return makeNamedTuple(shared(tag, word), popTuple(stack.size()));
    default:
      stack.push_back(nb::borrow(shared(tag, word)));
    }
  }
  throw nb::stop_iteration();
}

nb::object lathe::toPython(Log log, MLIRContext *context,
                           const PatternLibrary *library, nb::handle owner) {
  if (!log.size())
    return nb::tuple();
  return nb::cast(
      PyLog{std::move(log), toPython(context), library, nb::borrow(owner)});
}

void lathe::bindLog(nb::module_ &m) {
  nb::class_<PyLog>(m, "Log").def(
      "__iter__", [](const PyLog &self) { return LogReader(self); },
      nb::keep_alive<0, 1>());
  nb::class_<LogReader>(m, "LogReader")
      .def("__iter__", [](nb::object self) { return self; })
      .def("__next__", &LogReader::next);
}
