//===- FormatPrinter.cpp - Printing by an assembly format -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/FormatPrinter.h"

#include "engine/dialect/AttrSyntax.h"
#include "engine/dialect/CustomSyntax.h"
#include "engine/dialect/Parametric.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

bool FormatPrinter::fitsGroup(const FormatElement &group) {
  return llvm::all_of(group.children, [&](const FormatElement &element) {
    if ((element.kind != Kind::Variable && element.kind != Kind::Types) ||
        element.field == group.field)
      return true;
    if (!isPresent(group.field))
      return !isPresent(element.field);
    return element.field.kind != FieldKind::Attribute ||
           getAttribute(element.field);
  });
}

LogicalResult FormatPrinter::prepare(ArrayRef<FormatElement> elements) {
  for (const FormatElement &element : elements) {
    if (element.kind == Kind::Custom) {
      customPieces.emplace_back(&element, askHook("print " + element.text));
      if (customPieces.back().second.isNone())
        return failure();
    } else if (element.kind == Kind::Group && !fitsGroup(element)) {
      return failure();
    } else if (element.kind == Kind::AnyOrder ||
               (element.kind == Kind::Group && isPresent(element.field))) {
      if (failed(prepare(element.children)))
        return failure();
    }
  }
  return success();
}

bool FormatPrinter::isPresent(FieldRef ref) {
  return getAttribute(ref) != getField(ref).defaultValue;
}

void FormatPrinter::separate() {
  if (wantsSpace)
    printer << ' ';
  wantsSpace = true;
  afterPunctuation = false;
}

void FormatPrinter::print(ArrayRef<FormatElement> elements) {
  for (const FormatElement &element : elements)
    print(element);
}

void FormatPrinter::printStruct(ArrayRef<FormatElement> members) {
  bool isFirst = true;
  for (const FormatElement &member : members) {
    if (!isPresent(member.field))
      continue;
    if (!std::exchange(isFirst, false))
      printer << ',';
    separate();
    const Field &field = getField(member.field);
    printer << field.name.getValue() << " = ";
    printAttribute(field, getAttribute(member.field), printer);
  }
}

void FormatPrinter::print(const FormatElement &element) {
  StringRef text = element.text;
  switch (element.kind) {
  case Kind::Keyword:
  case Kind::Times:
    separate();
    printer << text;
    return;
  case Kind::Punctuation:
    if (wantsSpace &&
        !StringRef(afterPunctuation ? ">)}]," : "<>(){}[],").contains(text))
      printer << ' ';
    printer << text;
    wantsSpace = !StringRef("<({[").contains(text);
    afterPunctuation = true;
    return;
  case Kind::Whitespace:
    if (text == "\n")
      printer.printNewline();
    else
      printer << text;
    wantsSpace = false;
    return;
  case Kind::Group:
    return print(isPresent(element.field) ? element.children
                                          : element.otherwise);
  case Kind::AnyOrder:
    return print(element.children);
  case Kind::Struct:
    return printStruct(element.children);
  case Kind::Custom:
    for (const auto &[directive, pieces] : customPieces) {
      if (directive == &element && !pieces.items().empty()) {
        separate();
        printPieces(pieces, printer, opPrinter);
      }
    }
    return;
  default:
    break;
  }
  if (element.kind != Kind::Variable ||
      element.field.kind != FieldKind::Attribute)
    return printDirective(element);
  const Field &field = getField(element.field);
  Attribute attr = getAttribute(element.field);
  if (field.syntax == AttrSyntax::DimensionsAndX || !printsNothing(field, attr))
    separate();
  printAttribute(field, attr, printer);
}

namespace {
class ParameterPrinter final : public FormatPrinter {
public:
  ParameterPrinter(AsmPrinter &printer, const ParametricDefinition &definition,
                   TypeOrAttr instance)
      : FormatPrinter(printer, nullptr), definition(definition),
        instance(instance) {}

private:
  const Field &getField(FieldRef ref) override {
    return definition.parameters[ref.index];
  }
  Attribute getAttribute(FieldRef ref) override {
    return getParameters(instance)[ref.index];
  }
  Datum askHook(StringRef name) override {
    return definition.origin
        ->ask(name, Location(UnknownLoc::get(definition.context)),
              toDatum(instance))
        .value_or(Datum());
  }

  const ParametricDefinition &definition;
  TypeOrAttr instance;
};
} // namespace

void lathe::printParameters(const ParametricDefinition &definition,
                            TypeOrAttr instance, AsmPrinter &printer) {
  // A hook that prints its own instance must not be called again.
  static thread_local std::vector<TypeOrAttr> inProgress;
  bool isAgain = llvm::is_contained(inProgress, instance);
  inProgress.push_back(instance);
  llvm::scope_exit leave([] { inProgress.pop_back(); });

  ParameterPrinter parameterPrinter(printer, definition, instance);
  if (!isAgain && succeeded(parameterPrinter.prepare(definition.format)))
    return parameterPrinter.print(definition.format);
  // There is no generic form to fall back on, so this will not be read back.
  printer << "<<unprintable: ";
  llvm::interleaveComma(getParameters(instance), printer);
  printer << ">>";
}
