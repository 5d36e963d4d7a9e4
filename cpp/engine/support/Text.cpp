//===- Text.cpp - Short descriptions of IR for messages -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Text.h"

#include "mlir/IR/Dialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

std::string lathe::describe(Location loc) {
  auto position = loc->findInstanceOf<FileLineColRange>();
  if (!position)
    return {};
  return llvm::formatv("{0}:{1}:{2}", position.getFilename().getValue(),
                       position.getStartLine(), position.getStartColumn());
}

std::string lathe::describe(Operation *op) {
  std::string where = describe(op->getLoc());
  return llvm::formatv("'{0}'{1}{2}", op->getName().getStringRef(),
                       where.empty() ? "" : " at ", where);
}

std::string lathe::describe(ArrayRef<Operation *> ops) {
  constexpr size_t kMaxListed = 5;
  std::string list;
  for (Operation *op : ops.take_front(kMaxListed))
    list += (list.empty() ? "" : ", ") + describe(op);
  if (ops.size() > kMaxListed)
    list += " and " + std::to_string(ops.size() - kMaxListed) + " more";
  return list;
}

llvm::Error lathe::misuse(const Twine &message) {
  return llvm::createStringError(message);
}

void lathe::dismiss(llvm::Error error) { llvm::consumeError(std::move(error)); }

llvm::Error lathe::join(llvm::Error first, llvm::Error second) {
  return llvm::joinErrors(std::move(first), std::move(second));
}

std::string lathe::suggest(StringRef name, ArrayRef<StringRef> known) {
  SmallVector<std::pair<unsigned, StringRef>> ranked;
  unsigned limit = 2 + name.size() / 6;
  for (StringRef candidate : known) {
    unsigned distance = name.edit_distance_insensitive(candidate, true, limit);
    if (distance <= limit || candidate.split('.').second == name)
      ranked.emplace_back(distance, candidate);
  }
  llvm::sort(ranked);
  std::string text;
  for (auto [distance, candidate] : ArrayRef(ranked).take_front(3))
    text +=
        (text.empty() ? "; did you mean '" : " or '") + candidate.str() + "'";
  return text.empty() ? text : text + "?";
}

llvm::Expected<OperationName> lathe::lookupOpName(StringRef name,
                                                  MLIRContext *context) {
  if (auto registered = RegisteredOperationName::lookup(name, context))
    return *registered;

  StringRef prefix = name.split('.').first;
  Dialect *dialect = context->getOrLoadDialect(prefix);
  if (auto registered = RegisteredOperationName::lookup(name, context))
    return *registered;
  if (dialect ? dialect->allowsUnknownOperations()
              : context->allowsUnregisteredDialects() && name.contains('.'))
    return OperationName(name, context);

  std::string advice = suggest(
      name,
      llvm::map_to_vector(context->getRegisteredOperations(),
                          [](OperationName op) { return op.getStringRef(); }));
  if (advice.empty() && !dialect)
    advice = "; no dialect '" + prefix.str() + "' is loaded in this context";
  return misuse("there is no op named '" + name + "'" + advice);
}
