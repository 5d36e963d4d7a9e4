//===- LinePrinter.h - An op or a block label on one line -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_TRACE_LINEPRINTER_H
#define LATHE_ENGINE_TRACE_LINEPRINTER_H

#include "mlir/IR/Operation.h"

#include <string>

namespace lathe {

/// No text in a trace is much longer than this, but for a pattern's reason.
constexpr size_t kMaxLineLength = 400;
std::string shorten(std::string text, size_t limit = kMaxLineLength);

/// The name of the closest symbol that is or holds `op`, and is no module.
mlir::StringAttr functionAround(mlir::Operation *op);

/// MLIR's printer takes time linear in the enclosing function, numbers values
/// anew each time, and calls custom printers that trust the IR to be valid.
/// This one does none of that: a value keeps its name for as long as it lives.
class LinePrinter {
public:
  std::string print(mlir::Operation *op);
  std::string print(mlir::Block *block);
  std::string print(mlir::ValueRange values);

  /// Each must be called before the address can be used again.
  void forget(mlir::Operation *op) { results.numbers.erase(op); }
  void forget(mlir::Block *block);

  /// Names the results of `op` now, so that names follow the order of creation.
  void name(mlir::Operation *op);

private:
  struct Numbering {
    unsigned operator[](const void *key) {
      auto [entry, isNew] = numbers.try_emplace(key, next);
      next += isNew;
      return entry->second;
    }
    llvm::DenseMap<const void *, unsigned> numbers;
    unsigned next = 0;
  };

  void print(llvm::raw_ostream &os, mlir::Value value);
  std::string printAttributes(mlir::Operation *op);
  template <typename TypeOrAttribute>
  llvm::StringRef spell(TypeOrAttribute element);
  mlir::DictionaryAttr defaultsOf(mlir::Operation *op);

  Numbering results, arguments, blocks;
  llvm::DenseMap<const void *, std::string> spellings;
  llvm::DenseMap<mlir::OperationName, mlir::DictionaryAttr> defaults;
};

} // namespace lathe

#endif // LATHE_ENGINE_TRACE_LINEPRINTER_H
