//===- FormatPrinter.cpp - Printing by an assembly format -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "engine/dialect/OpModel.h"
#include "mlir/Interfaces/FunctionImplementation.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

/// Leaves out what `parseOptionalRegion` adds by itself.
static void printRegion(Region &region, bool withArguments,
                        OpAsmPrinter &printer) {
  const OpDefinition &definition = definitionOf(region.getParentOp());
  bool withTerminator = true;
  if (region.hasOneBlock() && !region.front().empty()) {
    Operation &last = region.front().back();
    withTerminator =
        last.getName().getIdentifier() != definition.implicitTerminator ||
        last.getNumOperands() || last.getNumResults() ||
        !last.getAttrs().empty();
  }
  // Without its label or its arguments, an empty block would be read back as no
  // block.
  bool isDeclared = !withArguments && region.getNumArguments();
  printer.printRegion(region, withArguments, withTerminator,
                      !isDeclared && !definition.hasTrait("ImpliesBlock"));
}

/// A hook prints by returning a list of pieces, so that one that breaks leaves
/// no half line behind.
static void printPiece(const Datum &piece, AsmPrinter &printer) {
  std::string what = piece[0].as<std::string>();
  const Datum &subject = piece[1];
  bool option = piece[2].as<bool>();
  if (what == "text")
    return void(printer << subject.as<std::string>());
  if (what == "newline")
    return printer.printNewline();
  if (what == "type")
    return printer.printType(subject.as<Type>());
  if (what == "attribute")
    return option ? printer.printAttribute(subject.as<Attribute>())
                  : printer.printAttributeWithoutType(subject.as<Attribute>());

  // The Python side gives the rest only for an op.
  auto &opPrinter = static_cast<OpAsmPrinter &>(printer);
  if (what == "value")
    return opPrinter.printOperand(subject.as<Value>());
  if (what == "argument")
    return opPrinter.printRegionArgument(
        cast<BlockArgument>(subject.as<Value>()), {}, /*omitType=*/!option);
  if (what == "successor")
    return opPrinter.printSuccessor(subject.as<Block *>());
  if (what == "region")
    return printRegion(*subject.as<Region *>(), option, opPrinter);
  auto attrs = cast<DictionaryAttr>(subject.as<Attribute>()).getValue();
  option ? opPrinter.printOptionalAttrDictWithKeyword(attrs)
         : opPrinter.printOptionalAttrDict(attrs);
}

namespace {
/// Prints an op, a type or an attribute by its format, spaced as ODS would.
class FormatPrinter {
public:
  FormatPrinter(AsmPrinter &printer, TypeOrAttr instance)
      : printer(printer), definition(*lookupDefinition(instance)),
        values(getParameters(instance)), instance(instance) {}
  FormatPrinter(OpAsmPrinter &printer, Operation *op)
      : printer(printer), definition(definitionOf(op)),
        values(propertiesOf(op)), op(op) {}

  /// Calls the hooks of the custom directives, before anything is printed.
  /// Fails if one has no answer, or if a group would lose a field.
  LogicalResult prepare(ArrayRef<FormatElement> elements);

  void print(ArrayRef<FormatElement> elements) {
    for (const FormatElement &element : elements)
      print(element);
  }

private:
  bool isPresent(FieldRef ref);
  /// Whether the other fields of a group can come and go with its anchor.
  bool fitsGroup(const FormatElement &group);

  /// Call this before printing anything but a literal.
  void separate();
  void print(const FormatElement &element);

  /// These are for what only an op has.
  void printDirective(const FormatElement &element, OpAsmPrinter &printer);
  void printVariable(FieldRef ref, OpAsmPrinter &printer);
  void printSignature(OpAsmPrinter &printer);
  void printDictionary(const FormatElement &element, OpAsmPrinter &printer);

  AsmPrinter &printer;
  const Definition &definition;
  /// The attribute of each such field, or null.
  ArrayRef<Attribute> values;
  /// One of these is null.
  TypeOrAttr instance;
  Operation *op = nullptr;

  SmallVector<std::pair<const FormatElement *, Datum>, 0> customPieces;
  /// The regions whose entry arguments have been printed.
  SmallVector<Region *, 1> declared;
  bool wantsSpace = true;
  bool afterPunctuation = false;
};
} // namespace

bool FormatPrinter::isPresent(FieldRef ref) {
  if (ref.kind == FieldKind::Attribute)
    return values[ref.index] != definition[ref].defaultValue;
  auto [start, size] = definitionOf(op).getSegment(op, ref);
  if (ref.kind == FieldKind::Region && definition[ref].arity == Arity::Single)
    return !op->getRegion(start).empty();
  return size != 0;
}

bool FormatPrinter::fitsGroup(const FormatElement &group) {
  return llvm::all_of(group.children, [&](const FormatElement &element) {
    if ((element.kind != Kind::Variable && element.kind != Kind::Types) ||
        element.field == group.field)
      return true;
    if (!isPresent(group.field))
      return !isPresent(element.field);
    return element.field.kind != FieldKind::Attribute ||
           values[element.field.index];
  });
}

LogicalResult FormatPrinter::prepare(ArrayRef<FormatElement> elements) {
  for (const FormatElement &element : elements) {
    if (element.kind == Kind::Custom) {
      std::string hook = "print " + element.text;
      const Origin &origin = *definition.origin;
      customPieces.emplace_back(
          &element, op ? origin.ask(hook, op, {op})
                       : origin.ask(hook, lookupDefinition(instance)->context,
                                    {instance}));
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

void FormatPrinter::separate() {
  if (wantsSpace)
    printer << ' ';
  wantsSpace = true;
  afterPunctuation = false;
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
    return print(isPresent(element.field) ? element.children : element.others);
  case Kind::AnyOrder:
    return llvm::interleave(
        llvm::make_filter_range(
            element.children,
            [&](auto &group) { return isPresent(group.field); }),
        [&](auto &group) { print(group.children); }, [&] { printer << text; });
  case Kind::Custom:
    for (const auto &[directive, pieces] : customPieces) {
      if (directive == &element && !pieces.items().empty()) {
        separate();
        for (const Datum &piece : pieces.items())
          printPiece(piece, printer);
      }
    }
    return;
  default:
    if (element.field.kind != FieldKind::Attribute)
      return printDirective(element, static_cast<OpAsmPrinter &>(printer));
    const Field &field = definition[element.field];
    Attribute attr = values[element.field.index];
    if (attr != field.unwritten)
      separate();
    printAttribute(field, attr, printer);
  }
}

void lathe::printParameters(TypeOrAttr instance, AsmPrinter &printer) {
  const ParametricDefinition &definition = *lookupDefinition(instance);
  if (definition.hasTrait("Text")) {
    for (Attribute piece : cast<ArrayAttr>(getParameters(instance).front())) {
      auto string = dyn_cast<StringAttr>(piece);
      string ? printer << string.getValue() : printer << piece;
    }
    return;
  }

  FormatPrinter formatPrinter(printer, instance);
  if (succeeded(formatPrinter.prepare(*definition.format)))
    return formatPrinter.print(*definition.format);
  // There is no generic form to fall back on, so this will not be read back.
  printer << "<<unprintable: ";
  llvm::interleaveComma(getParameters(instance), printer);
  printer << ">>";
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void FormatPrinter::printDirective(const FormatElement &element,
                                   OpAsmPrinter &printer) {
  const OpDefinition &definition = definitionOf(op);
  switch (element.kind) {
  case Kind::Variable:
    return printVariable(element.field, printer);
  case Kind::AttrDict:
  case Kind::PropDict:
    return printDictionary(element, printer);
  case Kind::Signature:
    return printSignature(printer);
  case Kind::Arguments:
    declared.push_back(&definition.getRegions(op, element.field).front());
    if (declared.back()->getNumArguments())
      separate();
    return llvm::interleaveComma(
        declared.back()->getArguments(), printer,
        [&](BlockArgument argument) { printer.printRegionArgument(argument); });
  case Kind::FunctionalType:
    separate();
    return printer.printFunctionalType(
        definition.getTypes(op, element.children[0].field),
        definition.getTypes(op, element.children[1].field));
  default:
    TypeList types = definition.getTypes(op, element.field);
    if (!types.empty())
      separate();
    if (!element.text.empty() &&
        lookupDefinition(types.front()) == definition[element.field].parametric)
      return printStripped(types.front(), printer);
    llvm::interleaveComma(types, printer);
  }
}

void FormatPrinter::printVariable(FieldRef ref, OpAsmPrinter &printer) {
  auto [start, size] = definitionOf(op).getSegment(op, ref);
  if (size)
    separate();
  llvm::interleaveComma(llvm::seq(start, start + size), printer, [&](auto i) {
    if (ref.kind == FieldKind::Operand)
      return printer.printOperand(op->getOperand(i));
    if (ref.kind == FieldKind::Successor)
      return printer.printSuccessor(op->getSuccessor(i));
    Region &region = op->getRegion(i);
    printRegion(region, !llvm::is_contained(declared, &region), printer);
  });
}

void FormatPrinter::printSignature(OpAsmPrinter &printer) {
  auto function = cast<FunctionOpInterface>(op);
  declared.push_back(&function.getFunctionBody());
  separate();
  if (auto visibility = op->getAttrOfType<StringAttr>("sym_visibility"))
    printer << visibility.getValue() << ' ';
  printer.printSymbolName(function.getName());
  function_interface_impl::printFunctionSignature(
      printer, function, function.getArgumentTypes(), /*isVariadic=*/false,
      function.getResultTypes());
}

void FormatPrinter::printDictionary(const FormatElement &element,
                                    OpAsmPrinter &printer) {
  SmallVector<NamedAttribute> shown;
  if (element.kind == Kind::AttrDict)
    llvm::append_range(shown, op->getRawDictionaryAttrs());
  for (auto [field, value] : llvm::zip(definition.attributes(), values))
    if (value && value != field.defaultValue &&
        !llvm::is_contained(element.elided, field.name))
      shown.emplace_back(field.name, value);
  if (shown.empty())
    return;

  auto sorted = DictionaryAttr::get(op->getContext(), shown);
  if (element.kind == Kind::PropDict) {
    separate();
    printer << '<' << Attribute(sorted) << '>';
  } else if (element.text.empty()) {
    printer.printOptionalAttrDict(sorted.getValue());
  } else {
    printer.printOptionalAttrDictWithKeyword(sorted.getValue());
  }
}

/// The printer may be told to assume that an op is valid when it is not.
static bool isPrintable(const OpDefinition &definition, Operation *op) {
  SmallVector<int32_t> sizes;
  for (FieldKind kind : {FieldKind::Operand, FieldKind::Result,
                         FieldKind::Region, FieldKind::Successor})
    if (failed(definition.getSizes(op, kind, sizes)))
      return false;
  for (auto [field, attr] :
       llvm::zip(definition.attributes(), propertiesOf(op)))
    if (attr ? !field.constraint(attr) : field.arity != Arity::Optional)
      return false;
  // The parser would take types that are only compatible to be equal.
  for (const TypeGroup &group : definition.typeGroups) {
    if (!group.isImplied)
      continue;
    TypeList types;
    for (FieldRef ref : group.fields)
      types.append(definition.getTypes(op, ref));
    if (!llvm::all_equal(types))
      return false;
  }
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return true;
  auto fits = [](ArrayAttr attrs, size_t count) {
    return !attrs || (attrs.size() == count &&
                      llvm::all_of(attrs, llvm::IsaPred<DictionaryAttr>));
  };
  return fits(function.getArgAttrsAttr(), function.getNumArguments()) &&
         fits(function.getResAttrsAttr(), function.getNumResults()) &&
         (function.isExternal() ||
          function.getArguments().size() == function.getNumArguments());
}

void lathe::printOp(Operation *op, OpAsmPrinter &printer,
                    StringRef defaultDialect) {
  const OpDefinition &definition = definitionOf(op);
  FormatPrinter opPrinter(printer, op);
  if (!definition.format || !isPrintable(definition, op) ||
      failed(opPrinter.prepare(*definition.format)))
    return printer.printGenericOp(op);
  auto [dialect, mnemonic] = StringRef(definition.name).split('.');
  bool isShort = dialect == defaultDialect && !mnemonic.contains('.');
  printer << (isShort ? mnemonic : definition.name);
  opPrinter.print(*definition.format);
}
