//===- Patterns.cpp - Patterns that are defined in Python -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Patterns.h"

#include "bindings/handles/PythonHost.h"
#include "bindings/rewrite/Rewriter.h"

using namespace mlir;
using namespace lathe;
using namespace nb::literals;
using Source = Replacement::Source;

void PyLibrary::add(UserPattern pattern) {
  if (library)
    return library->add(std::move(pattern));
  pattern.body = [body = std::move(pattern.body),
                  owner = owner](Operation *op, ArrayRef<const void *> bound,
                                 PatternRewriter &rewriter) {
    return body(op, bound, rewriter);
  };
  addUserPattern(*foreignSet, std::move(pattern));
}

void PyLibrary::add(RewritePatternSet &&set) {
  if (library)
    return library->add(std::move(set));
  for (std::unique_ptr<RewritePattern> &pattern : set.getNativePatterns())
    foreignSet->add(std::move(pattern));
}

void lathe::populateFromPython(RewritePatternSet &set, nb::handle patterns) {
  nb::list borrowed;
  nb::module_::import_("mlir_lathe.rewrite.pattern_set")
      .attr("populate")(
          PyLibrary{toPython(set.getContext()), nullptr, &set, share(borrowed)},
          patterns, borrowed);
}

//===----------------------------------------------------------------------===//
// Reading what `mlir_lathe.rewrite.lowering` makes
//===----------------------------------------------------------------------===//

namespace {
struct Reader {
  template <typename T>
  static T field(nb::handle record, const char *name) {
    return nb::cast<T>(record.attr(name));
  }

  /// Converts a type or an attribute.
  const void *literal(nb::handle object) const {
    auto checked = [&](auto literal) {
      if (literal.getContext() != context)
        throw UsageError("a type or attribute in its tree belongs to another "
                         "context; give it as text, such as \"i32\"");
      return literal.getAsOpaquePointer();
    };
    return nb::isinstance<upstream::PyType>(object)
               ? checked(fromPython<Type>(object))
               : checked(fromPython<Attribute>(object));
  }

  Term term(nb::handle record) const {
    auto path = field<std::vector<unsigned>>(record, "path");
    return {field<Term::Kind>(record, "kind"),
            {path.begin(), path.end()},
            field<unsigned>(record, "position"),
            StringAttr::get(context, field<std::string>(record, "name")),
            field<double>(record, "number")};
  }

  Test test(nb::handle record) const {
    Test test{term(record.attr("term")), {}, {}};
    if (nb::object twin = record.attr("twin"); !twin.is_none())
      test.twin = term(twin);
    nb::object expected = record.attr("expected");
    if (test.term.kind == Term::Kind::OpName)
      test.expected = reinterpret_cast<uintptr_t>(
          opNameFromPython(expected, context).getAsOpaquePointer());
    else if (nb::isinstance<nb::int_>(expected))
      test.expected = PyLong_AsUnsignedLongLongMask(expected.ptr());
    else if (!expected.is_none())
      test.expected = reinterpret_cast<uintptr_t>(literal(expected));
    return test;
  }

  Source source(nb::handle record) const {
    Source source{field<Source::Kind>(record, "kind"),
                  field<unsigned>(record, "position"),
                  field<unsigned>(record, "result")};
    if (source.kind == Source::Kind::Literal)
      source.literal = literal(record.attr("payload"));
    if (source.kind == Source::Kind::Number)
      source.number = field<std::variant<int64_t, double>>(record, "payload");
    return source;
  }

  Replacement::Op op(nb::handle record) const {
    Replacement::Op op{opNameFromPython(record.attr("name"), context),
                       {},
                       {},
                       field<Replacement::Op::Types>(record, "types"),
                       {}};
    for (nb::handle operand : record.attr("operands"))
      op.operands.push_back(source(operand));
    for (auto [name, value] : field<nb::dict>(record, "attributes"))
      op.attributes.emplace_back(
          StringAttr::get(context, nb::cast<std::string>(name)), source(value));
    for (nb::handle type : record.attr("result_types"))
      op.resultTypes.push_back(source(type));
    return op;
  }

  Replacement replacement(nb::handle record) const {
    Replacement replacement;
    for (nb::handle built : record.attr("ops"))
      replacement.ops.push_back(op(built));
    if (nb::object results = record.attr("results"); !results.is_none()) {
      replacement.results.emplace();
      for (nb::handle result : results)
        replacement.results->push_back(source(result));
    }
    return replacement;
  }

  MLIRContext *context;
};

//===----------------------------------------------------------------------===//
// Calling Python with what a tree has bound
//===----------------------------------------------------------------------===//

/// A Python function that takes some of a tree's variables.
class BoundFunction {
public:
  BoundFunction(nb::handle record, ArrayRef<Term> variables)
      : function(record.attr("function")), keywords(record.attr("keywords")) {
    for (nb::handle index : record.attr("variables")) {
      auto position = nb::cast<unsigned>(index);
      arguments.emplace_back(position, variables[position].kind);
    }
  }

  nb::object operator()(ArrayRef<PyObject *> leading,
                        ArrayRef<const void *> bound) const {
    SmallVector<PyObject *, 8> all(leading);
    SmallVector<nb::object, 6> owned;
    for (auto [position, kind] : arguments)
      all.push_back(owned.emplace_back(convert(kind, bound[position])).ptr());
    size_t numKeywords = PyTuple_GET_SIZE(keywords.ptr());
    PyObject *result = PyObject_Vectorcall(
        function.ptr(), all.data(), all.size() - numKeywords,
        numKeywords ? keywords.ptr() : nullptr);
    if (!result)
      throw nb::python_error();
    return nb::steal(result);
  }

private:
  static nb::object convert(Term::Kind kind, const void *pointer) {
    switch (kind) {
    case Term::Kind::Op:
      return toPython(static_cast<Operation *>(const_cast<void *>(pointer)));
    case Term::Kind::Value:
      return toPython(Value::getFromOpaquePointer(pointer));
    case Term::Kind::Type:
    case Term::Kind::ResultType:
      return toPython(Type::getFromOpaquePointer(pointer));
    default:
      return toPython(Attribute::getFromOpaquePointer(pointer));
    }
  }

  nb::handle function;
  /// The names of the last arguments.
  nb::handle keywords;
  SmallVector<std::pair<unsigned, Term::Kind>> arguments;
};
} // namespace

static UserPattern::Body calling(BoundFunction function, PatternCaller caller) {
  return [=](Operation *root, ArrayRef<const void *> bound,
             PatternRewriter &rewriter) {
    auto body = [&](nb::handle op, nb::handle handle) {
      function({op.ptr(), handle.ptr()}, bound);
    };
    if (Run *run = Run::current(); run && run->makeGuard)
      if (auto guarded = run->makeGuard(rewriter, root, pythonHandles()))
        return caller.call(*guarded, root, body);
    GuardedRewriter guarded(rewriter, root, pythonHandles());
    return caller.call(guarded, root, body);
  };
}

static UserPattern::Body guarding(BoundFunction guard, UserPattern::Body body) {
  return [=](Operation *root, ArrayRef<const void *> bound,
             PatternRewriter &rewriter) {
    bool accepted = false;
    (void)callPython(root,
                     [&] { accepted = bool(nb::bool_(guard({}, bound))); });
    return accepted ? body(root, bound, rewriter)
                    : rewriter.notifyMatchFailure(root, "its guard declined");
  };
}

static void addPattern(PyLibrary &self, nb::handle record,
                       nb::handle rewriterType) {
  Reader read{self.getContext()};
  UserPattern pattern;
  pattern.name = read.field<std::string>(record, "name");
  pattern.source = read.field<std::string>(record, "source");
  pattern.benefit = read.field<unsigned>(record, "benefit");
  if (nb::object root = record.attr("root"); !root.is_none())
    pattern.root = opNameFromPython(root, read.context);
  for (nb::handle test : record.attr("tests"))
    pattern.tests.push_back(read.test(test));
  for (nb::handle variable : record.attr("variables"))
    pattern.variables.push_back(read.term(variable));

  if (nb::object body = record.attr("body"); !body.is_none())
    pattern.body = calling({body, pattern.variables},
                           {"pattern '" + pattern.name + "'", rewriterType});
  else
    pattern.body = UserPattern::replacing(
        pattern.name, read.replacement(record.attr("replacement")));
  if (nb::object guard = record.attr("guard"); !guard.is_none())
    pattern.body = guarding({guard, pattern.variables}, pattern.body);
  self.add(std::move(pattern));
}

void lathe::bindPatterns(nb::module_ &m) {
  nb::enum_<Term::Kind>(m, "TermKind")
      .value("OP", Term::Kind::Op)
      .value("OP_NAME", Term::Kind::OpName)
      .value("NUM_OPERANDS", Term::Kind::NumOperands)
      .value("NUM_RESULTS", Term::Kind::NumResults)
      .value("RESULT_TYPE", Term::Kind::ResultType)
      .value("ATTRIBUTE", Term::Kind::Attribute)
      .value("CONSTANT", Term::Kind::Constant)
      .value("INTEGER", Term::Kind::Integer)
      .value("FLOAT", Term::Kind::Float)
      .value("VALUE", Term::Kind::Value)
      .value("RESULT_NUMBER", Term::Kind::ResultNumber)
      .value("TYPE", Term::Kind::Type);
  nb::enum_<Source::Kind>(m, "SourceKind")
      .value("VARIABLE", Source::Kind::Variable)
      .value("LITERAL", Source::Kind::Literal)
      .value("BUILT", Source::Kind::Built)
      .value("NUMBER", Source::Kind::Number)
      .value("TYPE_OF_VARIABLE", Source::Kind::TypeOfVariable)
      .value("ROOT_TYPE", Source::Kind::RootType);
  nb::enum_<Replacement::Op::Types>(m, "ResultTypes")
      .value("GIVEN", Replacement::Op::Types::Given)
      .value("INFERRED", Replacement::Op::Types::Inferred)
      .value("SAME_AS_ROOT", Replacement::Op::Types::SameAsRoot);

  nb::class_<PyLibrary>(m, "Library")
      .def(
          "__init__",
          [](PyLibrary *self, nb::object context, bool shareMatching) {
            auto library = std::make_unique<PatternLibrary>(
                fromPython<MLIRContext *>(context), shareMatching);
            new (self) PyLibrary{std::move(context), std::move(library)};
          },
          "context"_a, "share_matching"_a)
      .def_ro("context", &PyLibrary::context)
      .def_prop_ro("is_for_conversion",
                   [](PyLibrary &self) {
                     return self.library && !self.library->sharesMatching();
                   })
      .def("release_context",
           [](PyLibrary &self) { self.context = nb::none(); })
      .def("add_pattern", addPattern)
      .def("add_canonicalization_patterns", [](PyLibrary &self) {
        RewritePatternSet set(self.getContext());
        ExceptionTrap trap;
        populateCanonicalizationPatterns(set);
        trap.rethrow();
        self.add(std::move(set));
      });
  m.def("count_registered_ops", [](nb::handle context) {
    return fromPython<MLIRContext *>(context)->getRegisteredOperations().size();
  });
}
