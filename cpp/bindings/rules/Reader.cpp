//===- Reader.cpp - Reads a lowered pattern -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "engine/rules/KnownOps.h"

#include <nanobind/stl/pair.h>

using namespace mlir;
using namespace lathe;

template <typename T>
static T field(nb::handle record, const char *name) {
  return nb::cast<T>(record.attr(name));
}

/// Finds the member that has the name `given`, but for case and underscores.
template <typename Enum>
static Enum member(nb::handle given) {
  auto name = nb::cast<std::string>(given);
  llvm::erase(name, '_');
  unsigned index = 0;
  for (StringRef candidate : llvm::split(membersOf(Enum()), ',')) {
    if (candidate.trim().equals_insensitive(name))
      return Enum(index);
    ++index;
  }
  throw std::invalid_argument("the extension does not know " + name);
}

OperationName Reader::opName(nb::handle name) const {
  return orThrow(lookupOpName(nb::cast<std::string>(name), context));
}

Evaluation Reader::literal(nb::handle object) const {
  if (nb::isinstance<nb::bool_>(object))
    return nb::cast<bool>(object);
  if (nb::isinstance<nb::float_>(object))
    return Number{APFloat(nb::cast<double>(object)), {}};
  if (nb::isinstance<nb::int_>(object)) {
    auto digits = nb::cast<std::string>(object.attr("__format__")("x"));
    unsigned width = std::max<unsigned>(64, 4 * digits.size() + 1);
    return Number{APInt(width, digits, 16), {}};
  }
  auto checked = [&](auto literal) {
    if (literal.getContext() != context)
      throw UsageError("a type or attribute in its tree belongs to another "
                       "context; give it as text, such as \"i32\"");
    return Evaluation(literal);
  };
  return nb::isinstance<upstream::PyType>(object)
             ? checked(fromPython<Type>(object))
             : checked(fromPython<Attribute>(object));
}

Term Reader::term(nb::handle record) const {
  Term term{member<TermKind>(record.attr("kind")),
            {},
            field<unsigned>(record, "position"),
            StringAttr::get(context, field<std::string>(record, "name")),
            field<double>(record, "number")};
  for (nb::handle hop : record.attr("path"))
    term.path.push_back({member<HopKind>(hop[0]), nb::cast<unsigned>(hop[1])});
  return term;
}

Test Reader::test(nb::handle record) const {
  Test test{term(record.attr("term")),
            {},
            {},
            field<std::string>(record, "complaint")};
  if (nb::object twin = record.attr("twin"); !twin.is_none())
    test.twin = term(twin);
  nb::object expected = record.attr("expected");
  auto expect = [&](auto uniqued) {
    test.expected = reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer());
  };
  if (test.term.kind == TermKind::OpName)
    expect(opName(expected));
  else if (test.term.kind == TermKind::Flags)
    test.term.index = flagsOf(fromPython<Attribute>(expected));
  else if (nb::isinstance<nb::int_>(expected))
    test.expected = PyLong_AsUnsignedLongLongMask(expected.ptr());
  else if (nb::isinstance<upstream::PyType>(expected))
    expect(std::get<Type>(literal(expected)));
  else if (!expected.is_none())
    expect(std::get<Attribute>(literal(expected)));
  return test;
}

Expression Reader::expression(nb::handle record) const {
  Expression result{member<Operator>(record.attr("operator")),
                    {},
                    field<unsigned>(record, "position")};
  result.text = field<std::string>(record, "text");
  if (result.op == Operator::Literal)
    result.literal = literal(record.attr("literal"));
  for (nb::handle operand : record.attr("operands"))
    result.operands.push_back(expression(operand));
  return result;
}

static Replacement::Source source(nb::handle record) {
  return {field<unsigned>(record, "position"),
          field<std::optional<unsigned>>(record, "result")};
}

Replacement::Op Reader::op(nb::handle record) const {
  Replacement::Op op(opName(record.attr("name")));
  if (nb::object constant = record.attr("constant"); !constant.is_none()) {
    op.constant = {expression(constant.attr("value")), std::nullopt,
                   field<bool>(constant, "insists_on_type")};
    if (nb::object type = constant.attr("type"); !type.is_none())
      op.constant->type = expression(type);
  }
  for (nb::handle operand : record.attr("operands"))
    op.operands.push_back(source(operand));
  op.rest = field<decltype(op.rest)>(record, "rest");
  for (nb::handle entry : record.attr("attributes"))
    op.attributes.emplace_back(
        StringAttr::get(context, nb::cast<std::string>(entry[0])),
        expression(entry[1]));
  op.types = member<ResultTypes>(record.attr("types"));
  for (nb::handle type : record.attr("result_types"))
    op.resultTypes.push_back(expression(type));
  op.regions = field<std::vector<unsigned>>(record, "regions");
  return op;
}

Replacement Reader::replacement(nb::handle record) const {
  Replacement replacement;
  for (nb::handle built : record.attr("ops"))
    replacement.ops.push_back(op(built));
  if (nb::object results = record.attr("results"); !results.is_none()) {
    replacement.results.emplace();
    for (nb::handle result : results)
      replacement.results->push_back(source(result));
  }
  replacement.mayChangeTypes = field<bool>(record, "may_change_types");
  return replacement;
}

UserPattern::Variant Reader::variant(nb::handle record) const {
  UserPattern::Variant variant;
  for (nb::handle entry : record.attr("tests"))
    variant.tests.push_back(test(entry));
  for (nb::handle variable : record.attr("variables"))
    variant.variables.push_back(term(variable));
  for (nb::handle condition : record.attr("conditions"))
    variant.conditions.push_back(expression(condition));
  return variant;
}

PatternIdentity Reader::identity(nb::handle record) const {
  PatternIdentity pattern;
  pattern.name = field<std::string>(record, "name");
  pattern.source = field<std::string>(record, "source");
  pattern.benefit = field<unsigned>(record, "benefit");
  if (nb::object root = record.attr("root"); !root.is_none())
    pattern.root = opName(root);
  return pattern;
}
