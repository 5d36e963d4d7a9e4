//===- FormatPrinter.cpp - Printing by an assembly format -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "engine/dialect/OpModel.h"
#include "engine/dialect/Parametric.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;
using Kind = FormatElement::Kind;

namespace {
/// Prints the literals, the groups and the attributes of a format, spaced as
/// ODS would.
class FormatPrinter {
public:
  FormatPrinter(AsmPrinter &printer, OpAsmPrinter *opPrinter)
      : printer(printer), opPrinter(opPrinter) {}
  virtual ~FormatPrinter() = default;

  /// Calls the hooks of the custom directives, before anything is printed.
  /// Fails if one has no answer, or if a group would lose a field.
  LogicalResult prepare(ArrayRef<FormatElement> elements);

  void print(ArrayRef<FormatElement> elements);

protected:
  virtual const Field &getField(FieldRef ref) = 0;
  virtual Attribute getAttribute(FieldRef ref) = 0;
  virtual Datum askHook(StringRef name) = 0;
  virtual bool isPresent(FieldRef ref);
  /// For what only an op has.
  virtual void printDirective(const FormatElement &element) {}

  /// Call this before printing anything but a literal.
  void separate();

  AsmPrinter &printer;
  OpAsmPrinter *opPrinter;

private:
  void print(const FormatElement &element);
  /// Whether the other fields of a group can come and go with its anchor.
  bool fitsGroup(const FormatElement &group);
  void printStruct(ArrayRef<FormatElement> members);

  SmallVector<std::pair<const FormatElement *, Datum>, 0> customPieces;
  bool wantsSpace = true;
  bool afterPunctuation = false;
};
} // namespace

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
  if (definition.hasTrait("Text"))
    return printText(getParameters(instance).front(), printer);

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

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void lathe::printRegion(Region &region, bool withArguments,
                        OpAsmPrinter &printer) {
  const OpDefinition &definition = definitionOf(region.getParentOp());
  bool withTerminator = true;
  if (region.hasOneBlock() && !region.front().empty()) {
    Operation &last = region.front().back();
    withTerminator =
        last.getName().getIdentifier() != definition.getImplicitTerminator() ||
        last.getNumOperands() || last.getNumResults() ||
        !last.getAttrs().empty();
  }
  // Without its label or its arguments, an empty block would be read back as no
  // block.
  bool isDeclared = !withArguments && region.getNumArguments();
  printer.printRegion(region, withArguments, withTerminator,
                      !isDeclared && !impliesBlock(definition));
}

namespace {
class OpPrinter final : public FormatPrinter {
public:
  OpPrinter(OpAsmPrinter &printer, const OpDefinition &definition,
            Operation *op)
      : FormatPrinter(printer, &printer), definition(definition), op(op) {}

private:
  const Field &getField(FieldRef ref) override { return definition[ref]; }

  Attribute getAttribute(FieldRef ref) override {
    return op->getAttr(definition[ref].name);
  }

  Datum askHook(StringRef name) override {
    return askWhilePrinting(op, name, Datum{op});
  }

  bool isPresent(FieldRef ref) override {
    if (ref.kind == FieldKind::Attribute)
      return FormatPrinter::isPresent(ref);
    auto [start, size] = definition.getSegment(op, ref);
    if (ref.kind == FieldKind::Region && definition[ref].arity == Arity::Single)
      return !op->getRegion(start).empty();
    return size != 0;
  }

  void printDirective(const FormatElement &element) override {
    switch (element.kind) {
    case Kind::Variable:
      return printVariable(element.field);
    case Kind::AttrDict:
      return printAttrDict(/*withKeyword=*/!element.text.empty());
    case Kind::PropDict:
      return printPropDict();
    case Kind::Signature:
      return printSignature();
    case Kind::Arguments:
      return printArguments(element.field);
    case Kind::FunctionalType:
      separate();
      return printer.printFunctionalType(
          definition.getTypes(op, element.children[0].field),
          definition.getTypes(op, element.children[1].field));
    default:
      break;
    }
    SmallVector<Type, 2> types = definition.getTypes(op, element.field);
    if (!types.empty())
      separate();
    if (element.text.empty())
      return llvm::interleaveComma(types, printer);
    const ParametricDefinition *stripped = definition[element.field].parametric;
    if (types.front().getTypeID() != stripped->typeID)
      printer << types.front();
    else if (failed(printer.printAlias(types.front())))
      printParameters(*stripped, types.front(), printer);
  }

  void printVariable(FieldRef ref) {
    auto [start, size] = definition.getSegment(op, ref);
    if (size)
      separate();
    llvm::interleaveComma(
        llvm::seq(start, start + size), printer, [&](unsigned i) {
          if (ref.kind == FieldKind::Operand)
            return opPrinter->printOperand(op->getOperand(i));
          if (ref.kind == FieldKind::Successor)
            return opPrinter->printSuccessor(op->getSuccessor(i));
          Region &region = op->getRegion(i);
          printRegion(region, !llvm::is_contained(declared, &region),
                      *opPrinter);
        });
  }

  void printArguments(FieldRef ref) {
    Region &region = op->getRegion(definition.getSegment(op, ref).start);
    declared.push_back(&region);
    if (region.getNumArguments())
      separate();
    llvm::interleaveComma(region.getArguments(), printer,
                          [&](BlockArgument argument) {
                            opPrinter->printRegionArgument(argument);
                          });
  }

  void printSignature() {
    auto function = cast<FunctionOpInterface>(op);
    declared.push_back(&function.getFunctionBody());
    separate();
    if (auto visibility = op->getAttrOfType<StringAttr>("sym_visibility"))
      printer << visibility.getValue() << ' ';
    printer.printSymbolName(function.getName());
    function_interface_impl::printFunctionSignature(
        *opPrinter, function, function.getArgumentTypes(),
        /*isVariadic=*/false, function.getResultTypes());
  }

  void collectPrinted(ArrayRef<FormatElement> elements, bool withProperties,
                      SmallVectorImpl<StringRef> &names) {
    for (const FormatElement &element : elements) {
      if ((element.kind == Kind::Variable || element.kind == Kind::Group) &&
          element.field.kind == FieldKind::Attribute)
        names.push_back(definition[element.field].name);
      if (element.kind == Kind::Signature)
        names.append({"sym_name", "sym_visibility", "function_type",
                      "arg_attrs", "res_attrs"});
      if (element.kind == Kind::PropDict && withProperties)
        llvm::append_range(names, definition.inherentNames);
      collectPrinted(element.children, withProperties, names);
    }
  }

  /// Returns the attributes that a dictionary need not have.
  SmallVector<StringRef> getElided(bool withProperties) {
    SmallVector<StringRef> elided = {
        definition.getSegmentAttrName(FieldKind::Operand),
        definition.getSegmentAttrName(FieldKind::Result)};
    collectPrinted(*definition.format, withProperties, elided);
    for (const Field &field : definition.fields(FieldKind::Attribute))
      if (op->getAttr(field.name) == field.defaultValue)
        elided.push_back(field.name);
    return elided;
  }

  void printAttrDict(bool withKeyword) {
    ArrayRef<NamedAttribute> attrs = op->getAttrs();
    if (attrs.empty())
      return;
    SmallVector<StringRef> elided = getElided(/*withProperties=*/true);
    if (withKeyword)
      opPrinter->printOptionalAttrDictWithKeyword(attrs, elided);
    else
      opPrinter->printOptionalAttrDict(attrs, elided);
  }

  void printPropDict() {
    SmallVector<StringRef> elided = getElided(/*withProperties=*/false);
    NamedAttrList shown;
    for (StringAttr name : definition.inherentNames)
      if (op->hasAttr(name) && !llvm::is_contained(elided, name.getValue()))
        shown.append(name, op->getAttr(name));
    if (shown.empty())
      return;
    separate();
    printer << '<' << Attribute(shown.getDictionary(op->getContext())) << '>';
  }

  const OpDefinition &definition;
  Operation *op;
  /// The regions whose entry arguments have been printed.
  SmallVector<Region *, 1> declared;
};
} // namespace

/// The printer may be told to assume that an op is valid when it is not.
static bool isPrintable(const OpDefinition &definition, Operation *op) {
  SmallVector<int32_t> sizes;
  for (FieldKind kind : {FieldKind::Operand, FieldKind::Result,
                         FieldKind::Region, FieldKind::Successor})
    if (failed(definition.getSizes(op, kind, sizes)))
      return false;
  for (const Field &field : definition.fields(FieldKind::Attribute)) {
    Attribute attr = op->getAttr(field.name);
    if (attr ? !field.constraint(attr) : field.arity != Arity::Optional)
      return false;
  }
  // The parser would take types that are only compatible to be equal.
  if (definition.omitsTypes &&
      op->hasTrait<OpTrait::SameOperandsAndResultType>()) {
    SmallVector<Type> types(op->getOperandTypes());
    llvm::append_range(types, op->getResultTypes());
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

void lathe::printOp(const OpDefinition &definition, Operation *op,
                    OpAsmPrinter &printer, StringRef defaultDialect) {
  OpPrinter opPrinter(printer, definition, op);
  if (!definition.format || !isPrintable(definition, op) ||
      failed(opPrinter.prepare(*definition.format)))
    return printer.printGenericOp(op);
  auto [dialect, mnemonic] = StringRef(definition.name).split('.');
  bool isShort = dialect == defaultDialect && !mnemonic.contains('.');
  printer << (isShort ? mnemonic : definition.name);
  opPrinter.print(*definition.format);
}
