//===- Rules.cpp - What lowering a rule needs -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/patches/Classes.h"
#include "bindings/rules/Reader.h"
#include "engine/rules/OpFacts.h"

#include <nanobind/stl/pair.h>

using namespace mlir;
using namespace lathe;

void lathe::bindRules(nb::module_ &m) {
  nb::enum_<Hop::Kind>(m, "HopKind")
      .value("OPERAND", Hop::Kind::Operand)
      .value("TERMINATOR", Hop::Kind::Terminator)
      .value("ARGUMENT", Hop::Kind::Argument);
  nb::enum_<Term::Kind>(m, "TermKind")
      .value("OP", Term::Kind::Op)
      .value("OP_NAME", Term::Kind::OpName)
      .value("NUM_OPERANDS", Term::Kind::NumOperands)
      .value("NUM_RESULTS", Term::Kind::NumResults)
      .value("NUM_REGIONS", Term::Kind::NumRegions)
      .value("ONE_USE", Term::Kind::OneUse)
      .value("RESULT_TYPE", Term::Kind::ResultType)
      .value("REGION", Term::Kind::Region)
      .value("ATTRIBUTE", Term::Kind::Attribute)
      .value("NO_ATTRIBUTE", Term::Kind::NoAttribute)
      .value("FLAGS", Term::Kind::Flags)
      .value("CONSTANT", Term::Kind::Constant)
      .value("NEGATIVE", Term::Kind::Negative)
      .value("NATURAL", Term::Kind::Natural)
      .value("FLOAT", Term::Kind::Float)
      .value("NUM_ARGUMENTS", Term::Kind::NumArguments)
      .value("NO_EFFECTS", Term::Kind::NoEffects)
      .value("VALUE", Term::Kind::Value)
      .value("VISIBLE", Term::Kind::Visible)
      .value("RESULT_NUMBER", Term::Kind::ResultNumber)
      .value("TYPE", Term::Kind::Type);
  nb::enum_<Replacement::Op::Types>(m, "ResultTypes")
      .value("GIVEN", Replacement::Op::Types::Given)
      .value("INFERRED", Replacement::Op::Types::Inferred)
      .value("SAME_AS_ROOT", Replacement::Op::Types::SameAsRoot);

  nb::class_<OpFacts>(m, "OpFacts")
      .def(
          "__init__",
          [](OpFacts *self, nb::handle name, nb::handle context) {
            new (self) OpFacts(
                Reader{fromPython<MLIRContext *>(context)}.opName(name));
          },
          nb::keep_alive<1, 3>())
      .def_ro("operands", &OpFacts::operands)
      .def_ro("results", &OpFacts::results)
      .def_ro("regions", &OpFacts::regions)
      .def_ro("successors", &OpFacts::successors)
      .def_ro("is_registered", &OpFacts::isRegistered)
      .def_ro("infers_types", &OpFacts::infersTypes)
      .def_ro("has_implicit_body", &OpFacts::hasImplicitBody)
      .def_ro("num_operand_segments", &OpFacts::numOperandSegments)
      .def_ro("num_result_segments", &OpFacts::numResultSegments)
      .def_ro("attributes", &OpFacts::attributes)
      .def_ro("required_attributes", &OpFacts::requiredAttributes)
      .def("find_domain", &OpFacts::findDomain)
      .def("has_body_for", &OpFacts::hasBodyFor)
      .def("check_attribute",
           [](OpFacts &self, const std::string &key, nb::handle value) {
             Evaluation checked = Reader{self.name.getContext()}.literal(value);
             return self.checkAttribute(key, std::get<Attribute>(checked));
           })
      .def("find_class", [](OpFacts &self) {
        if (std::optional<nb::object> defined = definedClassOf(self.name))
          return defined;
        return upstream::PyGlobals::get().lookupOperationClass(
            self.name.getStringRef());
      });
}
