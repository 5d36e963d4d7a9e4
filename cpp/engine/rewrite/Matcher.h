//===- Matcher.h - Matching many trees at once ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_REWRITE_MATCHER_H
#define LATHE_ENGINE_REWRITE_MATCHER_H

#include "mlir/IR/Operation.h"

#include <memory>
#include <vector>

namespace lathe {

/// Something to read from the IR near a root op. `path` lists the operands to
/// follow from the root. It leads to a value and the op that defines it, or, if
/// it is empty, to the root.
struct Term {
  enum class Kind {
    Op,
    OpName,
    NumOperands,
    NumResults,
    /// The type of result `index` of the op.
    ResultType,
    /// The attribute `name` of the op.
    Attribute,
    /// The attribute that the op folds to, if it is a constant.
    Constant,
    /// That attribute as an integer, or the integer that it repeats.
    Integer,
    /// Present if that attribute is `number`, rounded to its precision.
    Float,
    Value,
    ResultNumber,
    Type,
  };

  /// Returns a number or an opaque pointer, unless the IR has no such thing.
  std::optional<uint64_t> read(mlir::Operation *root) const;

  bool operator==(const Term &other) const {
    return kind == other.kind && path == other.path && index == other.index &&
           name == other.name &&
           llvm::bit_cast<uint64_t>(number) ==
               llvm::bit_cast<uint64_t>(other.number);
  }

  Kind kind;
  llvm::SmallVector<unsigned, 4> path;
  unsigned index = 0;
  mlir::StringAttr name;
  double number = 0;
};

/// `term` must be present, and equal to `expected` or `twin` if one is given.
struct Test {
  Term term;
  std::optional<uint64_t> expected;
  std::optional<Term> twin;
};

/// A decision tree. Trees that begin with the same tests share them, and tests
/// that differ only in what they expect are answered by one lookup.
///
/// PDL's bytecode does the same, but costs more per op, and does not tell
/// listeners which pattern it applied.
class Matcher {
public:
  void add(unsigned tree, llvm::ArrayRef<Test> tests);

  /// Appends the trees that match, in no particular order.
  void match(mlir::Operation *root,
             llvm::SmallVectorImpl<unsigned> &trees) const;

private:
  struct Branch {
    /// Only whether it has an `expected` value matters, not which.
    Test test;
    /// Sorted by the expected value.
    std::vector<std::pair<uint64_t, std::unique_ptr<Matcher>>> cases;
  };

  llvm::SmallVector<unsigned, 1> matched;
  llvm::SmallVector<Branch, 0> branches;
};

} // namespace lathe

#endif // LATHE_ENGINE_REWRITE_MATCHER_H
