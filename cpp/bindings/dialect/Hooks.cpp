//===- Hooks.cpp - The methods of a class as hooks of MLIR ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"

#include "bindings/rewrite/Patterns.h"
#include "bindings/rewrite/Rewriter.h"
#include "bindings/support/PythonHost.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;

static Datum readDatum(nb::handle object, MLIRContext *context) {
  auto checked = [&](auto element, MLIRContext *own) {
    if (own != context)
      throw UsageError("a hook gave MLIR something from another context");
    return Datum{element};
  };
  auto inContext = [&](auto element) {
    return checked(element, element.getContext());
  };
  if (object.is_none())
    return {};
  if (nb::isinstance<nb::bool_>(object))
    return {nb::cast<bool>(object)};
  if (nb::isinstance<nb::int_>(object))
    return {nb::cast<int64_t>(object)};
  if (nb::isinstance<nb::float_>(object))
    return {nb::cast<double>(object)};
  if (nb::isinstance<nb::str>(object)) {
    auto bytes =
        nb::cast<nb::bytes>(object.attr("encode")("utf-8", "surrogateescape"));
    return {std::string(bytes.c_str(), bytes.size())};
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
    return {fromPython<Region *>(object)};
  if (tryHandle<upstream::PyBlock>(object))
    return {fromPython<Block *>(object)};
  Datum::List list;
  for (nb::handle item : object)
    list.push_back(readDatum(item, context));
  return {std::move(list)};
}

namespace {
/// Makes the Python objects for one call of a hook.
struct Exporter {
  nb::object convert(const Datum &datum) const {
    return std::visit(*this, datum.content);
  }

  template <typename T>
  nb::object operator()(const T &content) const {
    if constexpr (std::is_arithmetic_v<T>)
      return nb::cast(content);
    else
      return toPython(content);
  }
  nb::object operator()(std::monostate) const { return nb::none(); }
  nb::object operator()(const std::string &text) const {
    return nb::steal(
        PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
  }
  nb::object operator()(const Datum::List &items) const {
    nb::list list;
    for (const Datum &item : items)
      list.append(convert(item));
    return list;
  }
  nb::object operator()(Datum::Callback callback) const {
    return nb::cpp_function([callback, self = *this](nb::args arguments) {
      if (!*self.isRunning)
        throw UsageError("this can be used only until the hook that was given "
                         "it returns");
      Datum request = readDatum(arguments, self.context);
      return self.convert(orThrow(callback(request.items())));
    });
  }

  MLIRContext *context;
  std::shared_ptr<bool> isRunning = std::make_shared<bool>(true);
};

struct PythonOrigin final : Origin {
  explicit PythonOrigin(nb::handle definition)
      : cls(definition.attr("cls")), hooks(definition.attr("hooks")) {
    for (nb::handle name : hooks)
      hookNames.insert(nb::cast<std::string>(name));
  }

  nb::object getHook(StringRef name) const {
    if (!hooks)
      throw UsageError("cannot call " + name +
                       "(): the interpreter is exiting");
    return hooks[nb::str(name.data(), name.size())];
  }

  LogicalResult
  call(StringRef hook, Site site, ArrayRef<Datum> arguments,
       function_ref<llvm::Error(const Datum &)> accept) const override {
    auto body = [&] {
      Exporter exporter{site.loc.getContext()};
      llvm::scope_exit expire([&] { *exporter.isRunning = false; });
      nb::list given;
      for (const Datum &argument : arguments)
        given.append(exporter.convert(argument));
      nb::object answer = getHook(hook)(*given);
      orThrow(accept(readDatum(answer, exporter.context)));
    };
    return site.op ? callPython(site.op, body) : callPython(site.loc, body);
  }

  FailureOr<Datum> build(StringRef hook, Site site, RewriterBase &builder,
                         ArrayRef<Datum> arguments) const override {
    FailureOr<Datum> answer = failure();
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
        llvm::consumeError(frame.tieLooseEnds());
      });
      nb::object given = Exporter{site.loc.getContext()}(arguments.vec());
      Datum result =
          readDatum(getHook(hook)(rewriter, *given), site.loc.getContext());
      frame.check(frame.tieLooseEnds());
      answer = std::move(result);
    });
    return answer;
  }

  void addPatterns(StringRef hook, Location loc, ArrayRef<Datum> arguments,
                   RewritePatternSet &patterns) const override {
    (void)callPython(loc, [&] {
      nb::object given = Exporter{loc.getContext()}(arguments.vec());
      populateFromPython(patterns, getHook(hook)(*given));
    });
  }

  nb::object cls;
  /// The hooks by name.
  nb::object hooks;
};
} // namespace

/// Guarded by the GIL. Never destroyed, since a context may outlive statics.
static auto &liveOrigins = *new llvm::DenseSet<PythonOrigin *>;

std::shared_ptr<Origin> lathe::makeOrigin(nb::handle definition) {
  auto *origin = new PythonOrigin(definition);
  liveOrigins.insert(origin);
  return {origin, [](PythonOrigin *dead) {
            if (!nb::is_alive())
              return;
            nb::gil_scoped_acquire gil;
            liveOrigins.erase(dead);
            delete dead;
          }};
}

void lathe::releaseClasses() {
  // Dropping a class can destroy a context, and so change the set.
  std::vector<nb::object> released;
  for (PythonOrigin *origin : liveOrigins) {
    released.push_back(std::move(origin->cls));
    released.push_back(std::move(origin->hooks));
  }
}

nb::object lathe::getClass(const std::shared_ptr<Origin> &origin) {
  return static_cast<PythonOrigin &>(*origin).cls;
}

nb::object lathe::toPython(TypeOrAttr instance) {
  if (auto type = dyn_cast<Type>(instance))
    return toPython(type);
  return toPython(cast<Attribute>(instance));
}
