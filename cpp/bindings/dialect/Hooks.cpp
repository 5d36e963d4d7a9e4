//===- Hooks.cpp - The methods of a class as hooks of MLIR ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"

#include "bindings/rewrite/Rewrite.h"
#include "bindings/support/Callback.h"
#include "mlir/CAPI/Support.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;

Datum lathe::readDatum(nb::handle object, MLIRContext *context) {
  auto checked = [&](auto element, MLIRContext *own) -> Datum {
    if (own != context)
      throw UsageError("a hook gave MLIR something from another context");
    return element;
  };
  auto inContext = [&](auto element) {
    return checked(element, element.getContext());
  };
  if (object.is_none())
    return {};
  if (nb::isinstance<nb::bool_>(object))
    return nb::cast<bool>(object);
  if (nb::isinstance<nb::int_>(object))
    return nb::cast<int64_t>(object);
  if (nb::isinstance<nb::float_>(object))
    return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) {
    auto bytes = nb::steal<nb::bytes>(
        PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape"));
    if (!bytes.ptr())
      throw nb::python_error();
    return std::string(bytes.c_str(), bytes.size());
  }
  if (tryHandle<upstream::PyType>(object))
    return inContext(fromPython<Type>(object));
  if (tryHandle<upstream::PyAttribute>(object))
    return inContext(fromPython<Attribute>(object));
  if (tryHandle<upstream::PyValue>(object))
    return inContext(fromPython<Value>(object));
  if (tryHandle<upstream::PyOperationBase>(object)) {
    auto *op = fromPython<Operation *>(object);
    return checked(op, op->getContext());
  }
  if (tryHandle<upstream::PyRegion>(object))
    return fromPython<Region *>(object);
  if (tryHandle<upstream::PyBlock>(object))
    return fromPython<Block *>(object);
  if (auto *id = tryHandle<upstream::PyTypeID>(object))
    return unwrap(id->get());
  Datum list = Datum::List();
  for (nb::handle item : object)
    std::get<Datum::List>(list.content).push_back(readDatum(item, context));
  return list;
}

static nb::list exportList(ArrayRef<Datum> items) {
  nb::list list;
  for (const Datum &item : items)
    list.append(exportDatum(item));
  return list;
}

nb::object lathe::exportDatum(const Datum &datum) {
  auto convert = [](const auto &content) -> nb::object {
    using T = std::decay_t<decltype(content)>;
    if constexpr (llvm::is_one_of<T, std::monostate, TypeID>::value)
      return nb::none();
    else if constexpr (std::is_arithmetic_v<T>)
      return nb::cast(content);
    else if constexpr (std::is_same_v<T, std::string>)
      return nb::steal(PyUnicode_DecodeUTF8(content.data(), content.size(),
                                            "surrogateescape"));
    else if constexpr (std::is_same_v<T, Datum::List>)
      return exportList(content);
    else
      return toPython(content);
  };
  return std::visit(convert, datum.content);
}

namespace {
/// A callback, for as long as the hook that it was given to runs.
struct LentFunction {
  nb::object call(nb::args arguments) {
    if (!callback)
      throw UsageError(
          "this can be used only until the hook that was given it returns");
    return exportDatum(callback(readDatum(arguments, context)));
  }

  Origin::Callback callback;
  MLIRContext *context;
};

struct PythonOrigin final : Origin {
  explicit PythonOrigin(nb::handle source)
      : source(share(nb::borrow(source))), hooks(source.attr("hooks")) {
    for (nb::handle name : hooks)
      hookNames.insert(nb::cast<std::string>(name));
  }

  nb::object getHook(StringRef name) const {
    return hooks[nb::str(name.data(), name.size())];
  }

  Datum ask(StringRef hook, Site site, ArrayRef<Datum> arguments,
            Callback callback) const override {
    Datum answer;
    auto body = [&] {
      MLIRContext *context = site.loc.getContext();
      nb::list given = exportList(arguments);
      nb::object lent;
      if (callback)
        given.append(lent = nb::cast(LentFunction{callback, context}));
      llvm::scope_exit expire([&] {
        if (lent)
          nb::inst_ptr<LentFunction>(lent)->callback = nullptr;
      });
      answer = readDatum(getHook(hook)(*given), context);
    };
    if (has(hook))
      (void)(site.op ? callPython(site.op, body) : callPython(site.loc, body));
    return answer;
  }

  Datum build(StringRef hook, Site site, RewriterBase &builder,
              ArrayRef<Datum> arguments) const override {
    Datum answer;
    (void)callPython(site.loc, [&] {
      GuardedRewriter guard(builder, site.op, pythonHandles());
      std::string who = (hook + "()").str();
      Frame frame(site.op, who, &guard);
      if (Block *block = builder.getInsertionBlock()) {
        Block::iterator next = builder.getInsertionPoint();
        nb::type<upstream::PyInsertionPoint>()(
            next == block->end() ? toPython(block) : toPython(&*next))
            .attr("__enter__")();
      }
      nb::object rewriter = nb::inst_alloc(
          nb::module_::import_("mlir_lathe.rewrite.rewriter").attr("Rewriter"));
      auto *native =
          new (nb::inst_ptr<PyRewriter>(rewriter)) PyRewriter{&frame};
      nb::inst_mark_ready(rewriter);
      llvm::scope_exit end([&] {
        native->frame = nullptr;
        dismiss(frame.tieLooseEnds());
      });
      Datum result = readDatum(getHook(hook)(rewriter, *exportList(arguments)),
                               site.loc.getContext());
      frame.check(frame.tieLooseEnds());
      answer = std::move(result);
    });
    return answer;
  }

  void addPatterns(StringRef hook, Location loc, ArrayRef<Datum> arguments,
                   RewritePatternSet &patterns) const override {
    if (has(hook))
      (void)callPython(loc, [&] {
        populateFromPython(patterns, getHook(hook)(*exportList(arguments)));
      });
  }

  SharedObject source;
  /// A dictionary that `source` keeps.
  nb::handle hooks;
};
} // namespace

std::shared_ptr<Origin> lathe::makeOrigin(nb::handle source) {
  return std::make_shared<PythonOrigin>(source);
}

nb::object lathe::getClass(const Origin &origin) {
  static nb::handle name = PyUnicode_InternFromString("cls");
  return static_cast<const PythonOrigin &>(origin).source->attr(name);
}

void lathe::bindHooks(nb::module_ &m) {
  nb::class_<LentFunction>(m, "LentFunction")
      .def("__call__", &LentFunction::call);
}
