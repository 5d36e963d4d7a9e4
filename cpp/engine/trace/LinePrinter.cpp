//===- LinePrinter.cpp - An op or a block label on one line ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/trace/Mirror.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

static constexpr size_t kMaxElementLength = 160;
static constexpr int64_t kMaxDenseElements = 16;

std::string lathe::shorten(std::string text, size_t limit) {
  return text.size() <= limit ? text : text.substr(0, limit - 3) + "...";
}

/// Prints a list, less what would be cut from the line anyway.
template <typename Range, typename Function>
static void printList(raw_ostream &os, Range &&range, Function print) {
  llvm::ListSeparator comma;
  for (auto element : range) {
    if (os.tell() > kMaxLineLength)
      return;
    os << comma;
    print(element);
  }
}

static void printName(raw_ostream &os, StringRef name) {
  if (llvm::all_of(name, [](char c) {
        return llvm::isAlnum(c) || StringRef("_.$-").contains(c);
      })) {
    os << name;
    return;
  }
  os << '"';
  llvm::printEscapedString(name, os);
  os << '"';
}

template <typename TypeOrAttribute>
StringRef LinePrinter::spell(TypeOrAttribute element) {
  if (!element)
    return "<<null>>";
  auto [entry, isNew] = spellings.try_emplace(element.getAsOpaquePointer());
  if (isNew) {
    std::string text;
    llvm::raw_string_ostream os(text);
    AsmState state(
        element.getContext(),
        OpPrintingFlags().elideLargeElementsAttrs(kMaxDenseElements));
    element.print(os, state);
    entry->second = shorten(std::move(text), kMaxElementLength);
  }
  return entry->second;
}

/// The properties that an op of this name has if none is set.
DictionaryAttr LinePrinter::defaultsOf(Operation *op) {
  auto [entry, isNew] = defaults.try_emplace(op->getName());
  if (isNew) {
    Operation *blank =
        Operation::create(OperationState(op->getLoc(), op->getName()));
    entry->second =
        dyn_cast_or_null<DictionaryAttr>(blank->getPropertiesAsAttribute());
    blank->destroy();
  }
  return entry->second;
}

static StringAttr symbolOf(Operation *op) {
  return op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
}

StringAttr lathe::functionAround(Operation *op) {
  for (; op && !op->hasTrait<OpTrait::SymbolTable>(); op = op->getParentOp())
    if (StringAttr symbol = symbolOf(op))
      return symbol;
  return {};
}

std::string LinePrinter::printAttributes(Operation *op) {
  std::string text;
  llvm::raw_string_ostream os(text);
  SmallVector<NamedAttribute> shown;
  if (Attribute properties = op->getPropertiesStorageSize()
                                 ? op->getPropertiesAsAttribute()
                                 : Attribute()) {
    DictionaryAttr usual = defaultsOf(op);
    if (auto dictionary = dyn_cast<DictionaryAttr>(properties)) {
      for (NamedAttribute property : dictionary)
        if (!usual || usual.get(property.getName()) != property.getValue())
          shown.push_back(property);
    } else {
      os << " <" << spell(properties) << '>';
    }
  }
  llvm::append_range(shown, op->getRawDictionaryAttrs());
  llvm::erase_if(shown, [](NamedAttribute attribute) {
    if (attribute.getName() == SymbolTable::getSymbolAttrName())
      return isa<StringAttr>(attribute.getValue());
    return attribute.getName() == "operandSegmentSizes";
  });
  if (shown.empty())
    return text;
  os << " {";
  printList(os, shown, [&](NamedAttribute attribute) {
    printName(os, attribute.getName());
    if (!isa<UnitAttr>(attribute.getValue()))
      os << " = " << spell(attribute.getValue());
  });
  os << '}';
  return text;
}

void LinePrinter::print(raw_ostream &os, Value value) {
  if (!value) {
    os << "<<null>>";
  } else if (auto result = dyn_cast<OpResult>(value)) {
    os << '%' << results[result.getOwner()];
    if (result.getOwner()->getNumResults() > 1)
      os << '#' << result.getResultNumber();
  } else {
    os << "%arg" << arguments[value.getAsOpaquePointer()];
  }
}

std::string LinePrinter::print(ValueRange values) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printList(os, values, [&](Value value) { print(os, value); });
  return shorten(std::move(text));
}

std::string LinePrinter::print(Operation *op) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (unsigned count = op->getNumResults()) {
    os << '%' << results[op];
    if (count > 1)
      os << ':' << count;
    os << " = ";
  }
  printName(os, op->getName().getStringRef());
  if (StringAttr symbol = symbolOf(op))
    printName(os << " @", symbol);
  if (op->getNumOperands())
    os << ' ' << print(op->getOperands());
  if (op->getNumSuccessors()) {
    os << " [";
    printList(os, op->getSuccessors(), [&](Block *block) {
      block ? os << "^bb" << blocks[block] : os << "<<null>>";
    });
    os << ']';
  }

  std::string types;
  llvm::raw_string_ostream typeStream(types);
  if (op->getNumResults())
    printList(typeStream << " : ", op->getResultTypes(),
              [&](Type type) { typeStream << spell(type); });
  // In a line that is too long, the attributes give way first.
  size_t taken = std::min(text.size() + types.size(), kMaxLineLength / 2);
  std::string attributes = printAttributes(op);
  if (attributes.size() + taken > kMaxLineLength)
    attributes = shorten(attributes, kMaxLineLength - taken - 1) + '}';
  return shorten(text + attributes + types);
}

std::string LinePrinter::print(Block *block) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "^bb" << blocks[block];
  if (!block->args_empty()) {
    printList(os << '(', block->getArguments(), [&](Value argument) {
      print(os, argument);
      os << ": " << spell(argument.getType());
    });
    os << ')';
  }
  os << ':';
  return shorten(std::move(text));
}

void LinePrinter::name(Operation *op) {
  if (op->getNumResults())
    (void)results[op];
}

void LinePrinter::forget(Block *block) {
  blocks.numbers.erase(block);
  for (BlockArgument argument : block->getArguments())
    arguments.numbers.erase(argument.getAsOpaquePointer());
}
