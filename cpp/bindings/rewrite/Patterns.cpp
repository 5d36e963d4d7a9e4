//===- Patterns.cpp - Patterns that are defined in Python -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/support/Callback.h"
#include "bindings/support/Interop.h"

using namespace mlir;
using namespace lathe;
using namespace nb::literals;

void PyLibrary::add(UserPattern pattern) {
  if (library)
    return library->add(std::move(pattern));
  for (UserPattern::Variant &variant : pattern.variants)
    variant.body = [body = std::move(variant.body), owner = owner](
                       const Bindings &bindings, PatternRewriter &rewriter) {
      return body(bindings, rewriter);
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
// Calling Python with what a tree has bound
//===----------------------------------------------------------------------===//

namespace {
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
  static nb::object convert(TermKind kind, const void *pointer) {
    switch (kind) {
    case TermKind::Op:
      return toPython(static_cast<Operation *>(const_cast<void *>(pointer)));
    case TermKind::Region:
      return toPython(static_cast<Region *>(const_cast<void *>(pointer)));
    case TermKind::Value:
      return toPython(Value::getFromOpaquePointer(pointer));
    case TermKind::Type:
    case TermKind::ResultType:
      return toPython(Type::getFromOpaquePointer(pointer));
    default:
      return toPython(Attribute::getFromOpaquePointer(pointer));
    }
  }

  nb::handle function;
  /// The names of the last arguments.
  nb::handle keywords;
  SmallVector<std::pair<unsigned, TermKind>> arguments;
};
} // namespace

static UserPattern::Body calling(BoundFunction function, PatternCaller caller) {
  return [=](const Bindings &bindings, PatternRewriter &rewriter) {
    Operation *root = bindings.root;
    return caller.call(*makeGuard(rewriter, root, pythonHandles()), root,
                       [&](nb::handle op, nb::handle handle) {
                         function({op.ptr(), handle.ptr()}, bindings.variables);
                       });
  };
}

static UserPattern::Body guarding(BoundFunction guard, UserPattern::Body body) {
  return [=](const Bindings &bindings, PatternRewriter &rewriter) {
    Operation *root = bindings.root;
    bool accepted = false;
    (void)callPython(root, [&] {
      accepted = bool(nb::bool_(guard({}, bindings.variables)));
    });
    return accepted ? body(bindings, rewriter)
                    : rewriter.notifyMatchFailure(root, "its guard declined");
  };
}

/// For a rehearsal, which changes nothing, there is no `rewriterType`.
static UserPattern readPattern(nb::handle record, MLIRContext *context,
                               nb::handle rewriterType) {
  Reader read{context};
  UserPattern pattern{read.identity(record), {}};
  for (nb::handle entry : record.attr("variants")) {
    auto &variant = pattern.variants.emplace_back(read.variant(entry));
    if (nb::object body = entry.attr("body"); body.is_none()) {
      Replacement replacement = read.replacement(entry.attr("replacement"));
      replacement.isRehearsal = !rewriterType;
      variant.body =
          UserPattern::replacing(pattern.name, std::move(replacement));
    } else if (rewriterType) {
      variant.body = calling({body, variant.variables},
                             {"pattern '" + pattern.name + "'", rewriterType});
    } else {
      variant.body = [](auto &&...) { return success(); };
    }
    if (nb::object guard = entry.attr("guard"); !guard.is_none())
      variant.body = guarding({guard, variant.variables}, variant.body);
  }
  return pattern;
}

void lathe::bindPatterns(nb::module_ &m) {
  m.def("rehearse_pattern", [](nb::handle record, nb::handle root) {
    auto *op = fromPython<Operation *>(root);
    ExceptionTrap trap;
    std::optional<std::string> reason =
        readPattern(record, op->getContext(), {}).rehearse(op);
    trap.rethrow();
    return reason;
  });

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
      .def_prop_ro("roots",
                   [](PyLibrary &self) {
                     nb::list names;
                     for (const auto &entry : self.library->getEntries())
                       names.append(entry.root
                                        ? text(entry.root->getStringRef())
                                        : nb::object(nb::none()));
                     return names;
                   })
      .def("release_context",
           [](PyLibrary &self) { self.context = nb::none(); })
      .def("add_pattern",
           [](PyLibrary &self, nb::handle record, nb::handle rewriterType) {
             self.add(readPattern(record, self.getContext(), rewriterType));
           })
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
