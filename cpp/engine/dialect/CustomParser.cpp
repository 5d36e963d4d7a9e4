//===- CustomParser.cpp - What a hook can parse ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/Format.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace lathe;

/// `parsed` is read only if `result` says that it is there.
template <typename T>
static FailureOr<Datum> ifPresent(OptionalParseResult result, const T &parsed) {
  if (!result.has_value())
    return Datum();
  if (failed(*result))
    return failure();
  if constexpr (std::is_invocable_v<T>)
    return Datum(parsed());
  else
    return Datum(parsed);
}

/// Adds `item` to `list`, and returns its index.
template <typename List, typename T>
static int64_t keep(List &list, const T &item) {
  list.push_back(item);
  return list.size() - 1;
}

FailureOr<Datum> CustomParser::read(StringRef what, ArrayRef<Datum> options) {
  std::string text = options.empty() ? "" : options[0].as<std::string>();
  if (what == "error")
    return parser.emitError(parser.getCurrentLocation(), text);
  if (what == "punctuation")
    return ifPresent(parseOptionalPunctuation(text, parser), text);
  if (what == "keyword" && !text.empty())
    return ifPresent(ifParsed(parser.parseOptionalKeyword(text)), text);
  if (StringRef word; what == "keyword")
    return ifPresent(ifParsed(parser.parseOptionalKeyword(&word)),
                     [&] { return word.str(); });
  if (what == "string")
    return ifPresent(ifParsed(parser.parseOptionalString(&text)), text);
  if (StringAttr name; what == "symbol")
    return ifPresent(ifParsed(parser.parseOptionalSymbolName(name)),
                     [&] { return name.str(); });
  if (APInt number; what == "integer")
    return ifPresent(parser.parseOptionalInteger(number), [&] {
      return llvm::toString(number, /*Radix=*/16, /*Signed=*/true);
    });
  if (double number; what == "float")
    return ifPresent(parser.parseFloat(number), number);
  if (Type type; what == "type")
    return ifPresent(parser.parseOptionalType(type), type);
  if (Attribute attr; what == "attribute") {
    Type type = options[0].as<Type>();
    return ifPresent(options[1].as<bool>()
                         ? parser.parseOptionalAttribute(attr, type)
                         : parser.parseAttribute(attr, type),
                     attr);
  }
  if (SmallVector<int64_t> shape; what == "dimensions")
    return ifPresent(parser.parseDimensionList(shape, /*allowDynamic=*/true,
                                               options[0].as<bool>()),
                     shape);
  if (!state)
    return parser.emitError(parser.getCurrentLocation(),
                            "only an op can parse its " + what);

  auto &opParser = static_cast<OpAsmParser &>(parser);
  OpAsmParser::Argument name;
  if (what == "operand")
    return ifPresent(opParser.parseOptionalOperand(name.ssaName),
                     [&] { return keep(names, name); });
  if (what == "argument")
    return ifPresent(
        opParser.parseOptionalArgument(name, options[0].as<bool>()),
        [&] { return Datum::List{keep(names, name), name.type}; });
  if (Block *block = nullptr; what == "successor")
    return ifPresent(opParser.parseOptionalSuccessor(block),
                     [&] { return keep(blocks, block); });
  if (what == "attributes")
    return ifPresent(
        options[0].as<bool>()
            ? parser.parseOptionalAttrDictWithKeyword(state->attributes)
            : parser.parseOptionalAttrDict(state->attributes),
        Datum());
  if (IRMapping mapping; what == "copy") {
    options[0].as<Region *>()->cloneInto(state->addRegion(), mapping);
    return Datum(keep(regions, state->regions.back().get()));
  }

  SmallVector<OpAsmParser::Argument> arguments;
  for (const Datum &argument : options) {
    arguments.push_back(names[argument[0].as<int64_t>()]);
    arguments.back().type = argument[1].as<Type>();
  }
  Region *region = nullptr;
  return ifPresent(parseOptionalRegion(opParser, *state, arguments, region),
                   [&] { return keep(regions, region); });
}
