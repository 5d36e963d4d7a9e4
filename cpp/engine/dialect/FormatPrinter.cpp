//===- FormatPrinter.cpp - Printing by an assembly format -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

static void printAttribute(const Field &field, Attribute attr,
                           AsmPrinter &printer) {
  switch (field.syntax) {
  case AttrSyntax::Plain:
    return field.exactType ? printer.printAttributeWithoutType(attr)
                           : printer.printAttribute(attr);
  case AttrSyntax::Keyword:
    return printer.printKeywordOrString(cast<StringAttr>(attr).getValue());
  case AttrSyntax::SymbolName:
    return printer.printSymbolName(cast<StringAttr>(attr).getValue());
  case AttrSyntax::DenseArray:
    if (auto array = dyn_cast<DenseI32ArrayAttr>(attr))
      return array.print(printer);
    return cast<DenseI64ArrayAttr>(attr).print(printer);
  case AttrSyntax::Stripped:
    return printParameters(*field.parametric, attr, printer);
  }
}

namespace {
/// Prints the literals and the groups of a format, spaced as ODS would.
class FormatPrinter {
public:
  explicit FormatPrinter(AsmPrinter &printer) : printer(printer) {}
  virtual ~FormatPrinter() = default;

  void print(ArrayRef<FormatElement> elements) {
    for (const FormatElement &element : elements)
      print(element);
  }

protected:
  virtual bool isPresent(FieldRef ref) = 0;
  virtual void printDirective(const FormatElement &element) = 0;

  /// Call this before printing anything but a literal.
  void separate() {
    if (wantsSpace)
      printer << ' ';
    wantsSpace = true;
    afterPunctuation = false;
  }

  AsmPrinter &printer;

private:
  void print(const FormatElement &element) {
    StringRef text = element.text;
    switch (element.kind) {
    case Kind::Keyword:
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
    default:
      return printDirective(element);
    }
  }

  bool wantsSpace = true;
  bool afterPunctuation = false;
};

class ParameterPrinter final : public FormatPrinter {
public:
  ParameterPrinter(AsmPrinter &printer, ArrayRef<Field> fields,
                   ArrayRef<Attribute> values)
      : FormatPrinter(printer), fields(fields), values(values) {}

private:
  bool isPresent(FieldRef ref) override {
    return values[ref.index] != fields[ref.index].defaultValue;
  }

  void printDirective(const FormatElement &element) override {
    separate();
    printAttribute(fields[element.field.index], values[element.field.index],
                   printer);
  }

  ArrayRef<Field> fields;
  ArrayRef<Attribute> values;
};

class OpPrinter final : public FormatPrinter {
public:
  OpPrinter(OpAsmPrinter &printer, const OpDefinition &definition,
            Operation *op)
      : FormatPrinter(printer), opPrinter(printer), definition(definition),
        op(op) {}

private:
  bool isPresent(FieldRef ref) override {
    if (ref.kind == FieldKind::Attribute)
      return op->getAttr(definition[ref].name) != definition[ref].defaultValue;
    auto [start, size] = definition.getSegment(op, ref);
    if (ref.kind == FieldKind::Region && definition[ref].arity == Arity::Single)
      return !op->getRegion(start).empty();
    return size != 0;
  }

  void printDirective(const FormatElement &element) override {
    if (element.kind == Kind::Variable)
      return printVariable(element.field);
    if (element.kind == Kind::AttrDict)
      return printAttrDict(/*withKeyword=*/!element.text.empty());
    if (element.kind == Kind::FunctionalType) {
      separate();
      return printer.printFunctionalType(
          definition.getTypes(op, element.children[0].field),
          definition.getTypes(op, element.children[1].field));
    }
    SmallVector<Type, 2> types = definition.getTypes(op, element.field);
    if (!types.empty())
      separate();
    llvm::interleaveComma(types, printer);
  }

  void printVariable(FieldRef ref) {
    if (ref.kind == FieldKind::Attribute) {
      separate();
      const Field &field = definition[ref];
      return printAttribute(field, op->getAttr(field.name), printer);
    }
    auto [start, size] = definition.getSegment(op, ref);
    if (size)
      separate();
    llvm::interleaveComma(llvm::seq(start, start + size), printer,
                          [&](unsigned i) {
                            if (ref.kind == FieldKind::Operand)
                              opPrinter.printOperand(op->getOperand(i));
                            else if (ref.kind == FieldKind::Successor)
                              opPrinter.printSuccessor(op->getSuccessor(i));
                            else
                              printRegion(op->getRegion(i));
                          });
  }

  void printRegion(Region &region) {
    // Without its label, an empty block would be read back as no block.
    opPrinter.printRegion(region, /*printEntryBlockArgs=*/true,
                          /*printBlockTerminators=*/true,
                          /*printEmptyBlock=*/!impliesBlock(definition));
  }

  void collectPrinted(ArrayRef<FormatElement> elements,
                      SmallVectorImpl<StringRef> &names) {
    for (const FormatElement &element : elements) {
      if ((element.kind == Kind::Variable || element.kind == Kind::Group) &&
          element.field.kind == FieldKind::Attribute)
        names.push_back(definition[element.field].name);
      collectPrinted(element.children, names);
    }
  }

  void printAttrDict(bool withKeyword) {
    if (op->getAttrs().empty())
      return;
    SmallVector<StringRef> elided = {
        definition.getSegmentAttrName(FieldKind::Operand),
        definition.getSegmentAttrName(FieldKind::Result)};
    collectPrinted(*definition.format, elided);
    for (const Field &field : definition.fields(FieldKind::Attribute))
      if (op->getAttr(field.name) == field.defaultValue)
        elided.push_back(field.name);
    if (withKeyword)
      opPrinter.printOptionalAttrDictWithKeyword(op->getAttrs(), elided);
    else
      opPrinter.printOptionalAttrDict(op->getAttrs(), elided);
  }

  OpAsmPrinter &opPrinter;
  const OpDefinition &definition;
  Operation *op;
};
} // namespace

/// The printer may be told to assume that an op is valid when it is not.
static bool isPrintable(const OpDefinition &definition, Operation *op) {
  SmallVector<int32_t> sizes;
  for (FieldKind kind : {FieldKind::Operand, FieldKind::Result,
                         FieldKind::Region, FieldKind::Successor})
    if (failed(definition.getSizes(op, kind, sizes)))
      return false;
  return llvm::all_of(
      definition.fields(FieldKind::Attribute), [&](const Field &field) {
        Attribute attr = op->getAttr(field.name);
        return attr ? field.constraint(attr) : field.arity == Arity::Optional;
      });
}

void lathe::printOp(const OpDefinition &definition, Operation *op,
                    OpAsmPrinter &printer) {
  if (!definition.format || !isPrintable(definition, op))
    return printer.printGenericOp(op);
  printer << definition.name;
  OpPrinter(printer, definition, op).print(*definition.format);
}

void lathe::printParameters(const ParametricDefinition &definition,
                            TypeOrAttr instance, AsmPrinter &printer) {
  ParameterPrinter(printer, definition.parameters, getParameters(instance))
      .print(definition.format);
}
