//===- Matcher.h - Matching many trees at once ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RULES_MATCHER_H
#define LATHE_ENGINE_RULES_MATCHER_H

#include "engine/support/Text.h"

#include <memory>
#include <vector>

namespace lathe {

LATHE_NAMED_ENUM(
    HopKind,
    /// To its operand `index`.
    Operand,
    /// To the last op of its region `index`, which must have one block.
    Terminator,
    /// To the argument `index` of the block that it is in.
    Argument)

/// One step from an op, or from the op that defines a value.
struct Hop {
  bool operator==(const Hop &other) const {
    return kind == other.kind && index == other.index;
  }

  HopKind kind;
  unsigned index;
};

LATHE_NAMED_ENUM(
    TermKind, Op, OpName, NumOperands, NumResults, NumRegions,
    /// Present if the results of the op have one use in all.
    OneUse,
    /// The type of result `index` of the op.
    ResultType,
    /// The region `index` of the op.
    Region,
    /// The attribute `name` of the op.
    Attribute,
    /// Present if the op has no attribute `name`.
    NoAttribute,
    /// Present if the attribute `name` has all the flags in `index`.
    Flags,
    /// The attribute that the op folds to, if it is a constant.
    Constant,
    /// That constant as a number below zero, if it can be read as one.
    Negative,
    /// That constant as a number from zero, if it can be read as one.
    Natural,
    /// Present if that constant is `number`, rounded to its precision.
    Float,
    /// Of the block that the op is in.
    NumArguments,
    /// Present if nothing before the op in its block has a memory effect.
    NoEffects, Value,
    /// Present if the value may be used in the region that the root is in.
    Visible, ResultNumber, Type)

/// Where a path leads. Both are null if it leads nowhere.
struct Place {
  mlir::Operation *op = nullptr;
  mlir::Value value = nullptr;
};

/// Something to read from the IR near a root op. `path` leads from the root to
/// an op, or to a value and the op that defines it.
struct Term {
  /// Returns a number or an opaque pointer, unless the IR has no such thing.
  std::optional<uint64_t> read(mlir::Operation *root) const;

  /// Says what the IR has in this place.
  std::string describe(mlir::Operation *root) const;

  bool operator==(const Term &other) const {
    return kind == other.kind && path == other.path && index == other.index &&
           name == other.name &&
           llvm::bit_cast<uint64_t>(number) ==
               llvm::bit_cast<uint64_t>(other.number);
  }

  TermKind kind;
  llvm::SmallVector<Hop, 3> path;
  unsigned index = 0;
  mlir::StringAttr name;
  double number = 0;
};

/// `term` must be present, and equal to `expected` or `twin` if one is given.
struct Test {
  bool passes(mlir::Operation *root) const;

  Term term;
  std::optional<uint64_t> expected;
  std::optional<Term> twin;
  /// What to say if it fails. The first `{}` stands for what `term` describes.
  std::string complaint;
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
             llvm::SmallVectorImpl<unsigned> &trees) const {
    match(root, {root}, trees);
  }

private:
  /// `last` is where the test before looked.
  void match(mlir::Operation *root, Place last,
             llvm::SmallVectorImpl<unsigned> &trees) const;

  struct Branch {
    /// Only whether it has an `expected` value matters, not which.
    Test test;
    /// Whether it looks where the test before did, as most do.
    bool staysInPlace;
    /// Sorted by the expected value.
    std::vector<std::pair<uint64_t, std::unique_ptr<Matcher>>> cases;
  };

  llvm::SmallVector<unsigned, 1> matched;
  llvm::SmallVector<Branch, 0> branches;
};

} // namespace lathe

#endif // LATHE_ENGINE_RULES_MATCHER_H
