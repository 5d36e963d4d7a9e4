//===- CustomSyntax.cpp - Syntax that hooks parse and print ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "engine/dialect/OpModel.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

/// `make` is called only if something was parsed.
static FailureOr<Datum> ifPresent(OptionalParseResult result,
                                  function_ref<Datum()> make) {
  if (!result.has_value())
    return Datum();
  if (failed(*result))
    return failure();
  return make();
}

FailureOr<Datum> CustomParser::run(const Origin &origin,
                                   const FormatElement &directive,
                                   ArrayRef<Datum> references) {
  // The hook gets a list of what was read, or None after a syntax error.
  bool hasFailed = false;
  auto serve = [&](ArrayRef<Datum> request) -> llvm::Expected<Datum> {
    if (hasFailed)
      return Datum();
    FailureOr<Datum> found =
        read(request[0].as<std::string>(), request.drop_front());
    hasFailed = failed(found);
    return hasFailed ? Datum() : Datum{Datum::List{*found}};
  };
  Datum::List arguments = {{Datum::Callback(serve)}};
  llvm::append_range(arguments, references);
  FailureOr<Datum> answer = origin.ask(
      "parse " + directive.text,
      parser.getEncodedSourceLoc(parser.getCurrentLocation()), arguments);
  if (hasFailed)
    return failure();
  return answer;
}

FailureOr<Datum> CustomParser::read(StringRef what, ArrayRef<Datum> options) {
  std::string text = options.empty() ? "" : options[0].as<std::string>();
  auto getText = [&] { return Datum{text}; };
  if (what == "error") {
    parser.emitError(parser.getCurrentLocation(), text);
    return failure();
  }
  if (what == "punctuation")
    return ifPresent(parseOptionalPunctuation(text, parser), getText);
  if (what == "keyword" && !text.empty())
    return ifPresent(ifParsed(parser.parseOptionalKeyword(text)), getText);
  if (StringRef word; what == "keyword")
    return ifPresent(ifParsed(parser.parseOptionalKeyword(&word)),
                     [&] { return Datum{word.str()}; });
  if (what == "string")
    return ifPresent(ifParsed(parser.parseOptionalString(&text)), getText);
  if (StringAttr name; what == "symbol")
    return ifPresent(ifParsed(parser.parseOptionalSymbolName(name)),
                     [&] { return Datum{name.str()}; });
  if (APInt number; what == "integer")
    return ifPresent(parser.parseOptionalInteger(number), [&] {
      return Datum{llvm::toString(number, /*Radix=*/16, /*Signed=*/true)};
    });
  if (double number; what == "float")
    return ifPresent(parser.parseFloat(number), [&] { return Datum{number}; });
  if (Type type; what == "type")
    return ifPresent(parser.parseOptionalType(type),
                     [&] { return Datum{type}; });
  if (Attribute attr; what == "attribute") {
    Type type = options[0].as<Type>();
    return ifPresent(options[1].as<bool>()
                         ? parser.parseOptionalAttribute(attr, type)
                         : parser.parseAttribute(attr, type),
                     [&] { return Datum{attr}; });
  }
  if (SmallVector<int64_t> shape; what == "dimensions")
    return ifPresent(parser.parseDimensionList(shape, /*allowDynamic=*/true,
                                               options[0].as<bool>()),
                     [&] { return Datum::listOf(shape); });
  if (opParser)
    return readForOp(what, options);
  parser.emitError(parser.getCurrentLocation(), "only an op can parse its ")
      << what;
  return failure();
}

FailureOr<Datum> CustomParser::readForOp(StringRef what,
                                         ArrayRef<Datum> options) {
  auto keep = [](auto &list, auto item) {
    list.push_back(item);
    return Datum{int64_t(list.size() - 1)};
  };
  OpAsmParser::Argument name;
  if (what == "operand")
    return ifPresent(opParser->parseOptionalOperand(name.ssaName),
                     [&] { return keep(names, name); });
  if (what == "argument")
    return ifPresent(
        opParser->parseOptionalArgument(name, options[0].as<bool>()),
        [&] { return Datum{Datum::List{keep(names, name), {name.type}}}; });
  if (Block *block = nullptr; what == "successor")
    return ifPresent(opParser->parseOptionalSuccessor(block),
                     [&] { return keep(blocks, block); });
  if (what == "attributes")
    return ifPresent(
        options[0].as<bool>()
            ? parser.parseOptionalAttrDictWithKeyword(state->attributes)
            : parser.parseOptionalAttrDict(state->attributes),
        [] { return Datum(); });
  if (IRMapping mapping; what == "copy") {
    options[0].as<Region *>()->cloneInto(state->addRegion(), mapping);
    return keep(regions, state->regions.back().get());
  }

  SmallVector<OpAsmParser::Argument> arguments;
  for (const Datum &argument : options) {
    arguments.push_back(names[argument.items()[0].as<int64_t>()]);
    arguments.back().type = argument.items()[1].as<Type>();
  }
  Region *region = nullptr;
  return ifPresent(parseOptionalRegion(*opParser, *state, arguments, region),
                   [&] { return keep(regions, region); });
}

Datum lathe::askWhilePrinting(Operation *op, StringRef hook,
                              ArrayRef<Datum> arguments) {
  static thread_local bool inHook = false;
  if (inHook)
    return {};
  llvm::SaveAndRestore guard(inHook, true);
  return definitionOf(op).origin->ask(hook, op, arguments).value_or(Datum());
}

static void printForOp(StringRef what, const Datum &subject, bool option,
                       OpAsmPrinter &printer) {
  if (what == "value")
    return printer.printOperand(subject.as<Value>());
  if (what == "argument")
    return printer.printRegionArgument(cast<BlockArgument>(subject.as<Value>()),
                                       {}, /*omitType=*/!option);
  if (what == "successor")
    return printer.printSuccessor(subject.as<Block *>());
  if (what == "region")
    return printRegion(*subject.as<Region *>(), option, printer);
  auto attrs = cast<DictionaryAttr>(subject.as<Attribute>()).getValue();
  if (option)
    return printer.printOptionalAttrDictWithKeyword(attrs);
  printer.printOptionalAttrDict(attrs);
}

void lathe::printPieces(const Datum &pieces, AsmPrinter &printer,
                        OpAsmPrinter *opPrinter) {
  for (const Datum &piece : pieces.items()) {
    std::string what = piece.items()[0].as<std::string>();
    const Datum &subject = piece.items()[1];
    bool option = piece.items()[2].as<bool>();
    std::string text = subject.as<std::string>();
    if (what == "text")
      printer << text;
    else if (what == "keyword")
      printer.printKeywordOrString(text);
    else if (what == "string")
      printer.printString(text);
    else if (what == "symbol")
      printer.printSymbolName(text);
    else if (what == "float")
      printer.printFloat(APFloat(subject.as<double>()));
    else if (what == "newline")
      printer.printNewline();
    else if (what == "type")
      printer.printType(subject.as<Type>());
    else if (what == "attribute" && option)
      printer.printAttribute(subject.as<Attribute>());
    else if (what == "attribute")
      printer.printAttributeWithoutType(subject.as<Attribute>());
    else
      printForOp(what, subject, option, *opPrinter);
  }
}
