//===- Definition.h - What ops, types and attributes are made of ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_DEFINITION_H
#define LATHE_ENGINE_DIALECT_DEFINITION_H

#include "engine/dialect/Constraint.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpDefinition.h"

#include <array>
#include <memory>
#include <string>

namespace lathe {

struct ParametricDefinition;

// The Python side has the same enumerations, in the same order.
enum class FieldKind { Operand, Result, Attribute, Region, Successor };
enum class Arity { Single, Optional, Variadic };
enum class Effect { Read, Write, Allocate, Free };

/// How an attribute is written in a custom syntax.
enum class AttrSyntax {
  /// As anywhere else, but without its type if the field has an `exactType`.
  Plain,
  /// A string among `keywords`, without quotes.
  Keyword,
  /// A string, as `@name`.
  SymbolName,
  /// A dense array of `exactType`, as `[1, 2]`.
  DenseArray,
  /// An attribute of `parametric`, without `#dialect.name`.
  Stripped,
};

struct FieldRef {
  FieldKind kind;
  unsigned index;
};

struct Field {
  mlir::StringAttr name;
  Arity arity = Arity::Single;
  Constraint constraint;
  /// Says what `constraint` accepts.
  std::string summary;
  /// The only type that the values, or the attribute, can have.
  mlir::Type exactType;
  /// Where the parser finds the type, if the syntax leaves it out.
  std::optional<FieldRef> typeSource;

  mlir::Attribute defaultValue;
  AttrSyntax syntax = AttrSyntax::Plain;
  std::vector<std::string> keywords;
  const ParametricDefinition *parametric = nullptr;

  /// For a successor, the index of the operand field that it is given.
  std::optional<unsigned> forwardedOperands;
};

/// A piece of an assembly format, which the Python side has checked.
struct FormatElement {
  enum class Kind {
    Keyword,
    Punctuation,
    /// Printed as it is, in place of the usual space.
    Whitespace,
    Variable,
    /// The types of `field`.
    Types,
    /// Has two `Types` as children.
    FunctionalType,
    /// `text` is "attributes" for the form with a keyword.
    AttrDict,
    /// `children` if `field` is present, or else `otherwise`.
    Group,
    /// Its children are groups, which may come in any order.
    AnyOrder,
  };

  /// In place of an index, stands for all the fields of a kind.
  static constexpr unsigned allFields = ~0u;

  Kind kind;
  std::string text;
  FieldRef field = {};
  std::vector<FormatElement> children, otherwise;
};

using Format = std::vector<FormatElement>;

/// What a verifier found wrong, or an empty string. As with every hook, a
/// failure means that the hook itself broke, which has been reported.
using Verdict = mlir::FailureOr<std::string>;

/// A range of an op's operands, results, regions or successors.
struct Segment {
  unsigned start, size;
};

struct OpDefinition {
  std::string name;
  std::array<std::vector<Field>, 5> fieldsByKind;
  std::optional<Format> format;

  /// By their names in ODS.
  std::vector<std::string> traits;
  /// Absent if the effects are unknown.
  std::optional<std::vector<std::pair<Effect, std::optional<FieldRef>>>>
      effects;
  std::vector<std::vector<FieldRef>> sameTypes;
  std::vector<mlir::StringAttr> parents;
  /// For a constant, the attribute that it folds to.
  mlir::StringAttr constantValue;

  std::function<Verdict(mlir::Operation *)> verify, verifyRegions;
  std::function<bool(mlir::Operation *)> isSpeculatable;
  /// Returns one entry for each result, or none to decline.
  std::function<llvm::SmallVector<mlir::OpFoldResult>(
      mlir::Operation *, llvm::ArrayRef<mlir::Attribute>)>
      fold;
  std::function<mlir::FailureOr<llvm::SmallVector<mlir::Type>>(
      mlir::Location, mlir::TypeRange, mlir::DictionaryAttr)>
      inferReturnTypes;
  std::function<void(mlir::RewritePatternSet &)> getCanonicalizationPatterns;

  /// The class that this was made from.
  std::shared_ptr<void> origin;

  llvm::ArrayRef<Field> fields(FieldKind kind) const {
    return fieldsByKind[unsigned(kind)];
  }
  const Field &operator[](FieldRef ref) const {
    return fields(ref.kind)[ref.index];
  }
  bool hasTrait(llvm::StringRef trait) const {
    return llvm::is_contained(traits, trait);
  }

  /// The attribute with the size of each field, if `kind` needs one.
  llvm::StringRef getSegmentAttrName(FieldKind kind) const;

  /// Shares `total` among fields of which at most one is not single. Fails if
  /// they cannot take that many.
  mlir::LogicalResult share(FieldKind kind, unsigned total,
                            llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Gives the size of each field of `kind`. Fails if `op` is malformed.
  mlir::LogicalResult getSizes(mlir::Operation *op, FieldKind kind,
                               llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Empty if `op` is malformed, since MLIR asks about unverified ops too.
  Segment getSegment(mlir::Operation *op, FieldRef ref) const;

  /// The types of a field's values, or the inner type of its attribute.
  llvm::SmallVector<mlir::Type, 2> getTypes(mlir::Operation *op,
                                            FieldRef ref) const;
};

/// A type or an attribute with parameters.
struct ParametricDefinition {
  std::string name;
  bool isType;
  /// An optional parameter that is absent is a null attribute.
  std::vector<Field> parameters;
  Format format;
  std::function<Verdict(TypeOrAttr)> verify;
  std::shared_ptr<void> origin;

  /// Set when it is added to a dialect.
  mlir::TypeID typeID;
  std::function<TypeOrAttr(llvm::ArrayRef<mlir::Attribute>)> getUnchecked;

  Verdict check(llvm::ArrayRef<mlir::Attribute> values) const;
};

/// Returns the parameters of an instance of a `ParametricDefinition`.
llvm::ArrayRef<mlir::Attribute> getParameters(TypeOrAttr instance);

/// Returns how many operands, results, regions or successors `op` has.
unsigned countOf(mlir::Operation *op, FieldKind kind);

/// Returns "operand", "result" and so on.
llvm::StringRef nounOf(FieldKind kind);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_DEFINITION_H
