//===- Text.cpp - Short descriptions of IR for messages -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/support/Text.h"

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
