//===- Definition.h - What ops, types and attributes are made of ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_DEFINITION_H
#define LATHE_ENGINE_DIALECT_DEFINITION_H

#include "engine/dialect/Origin.h"
#include "mlir/IR/BuiltinAttributes.h"

#include <functional>
#include <memory>

namespace lathe {

using TypeOrAttr = llvm::PointerUnion<mlir::Type, mlir::Attribute>;
using Constraint = std::function<bool(TypeOrAttr)>;
using TypeList = llvm::SmallVector<mlir::Type, 2>;

/// Returns the element type of a container type, the type of a typed attribute
/// or the value of a `TypeAttr`. Null for anything else.
mlir::Type getInnerType(TypeOrAttr subject);

/// Returns the numbers of a dense array of i64, or of an array of such numbers.
std::optional<llvm::SmallVector<int64_t>> getIntegers(mlir::Attribute attr);

/// `description` has a kind and its arguments: see dialect/constraints.py. The
/// function is empty for an unknown class.
Constraint makeConstraint(const Datum &description);

struct ParametricDefinition;

// The Python side has the same enumerations, in the same order.
enum class FieldKind { Operand, Result, Attribute, Region, Successor };
enum class Arity { Single, Optional, Variadic };
enum class Effect { Read, Write, Allocate, Free };

/// How an attribute is written in a custom syntax.
enum class AttrSyntax {
  /// As anywhere else, but without its type if the field has an `exactType`.
  Plain,
  /// One of `choices`, as the keyword at the same place.
  Keyword,
  /// A string, as `@name`.
  SymbolName,
  /// A dense array of `exactType`, as `[1, 2]`.
  DenseArray,
  /// An instance of `parametric`, without `#dialect.name` or `!dialect.name`.
  Stripped,
  /// An integer with the bits of some `choices`, as `read|write`.
  Flags,
  /// The same, but with quotes around several, as ODS has it in an op.
  QuotedFlags,
  /// An integer of `exactType` that an `x` follows, so that `0x` is no prefix.
  Decimal,
  /// An array of `element`, without brackets.
  List,
  /// An array as `4x?x8`. It is a dense one if the field has an `exactType`.
  Dimensions,
  /// The same with an `x` after each size.
  DimensionsAndX,
};

struct FieldRef {
  /// In place of an index, stands for all the fields of a kind.
  static constexpr int all = -1;

  FieldKind kind;
  int index;

  bool operator==(FieldRef other) const {
    return kind == other.kind && index == other.index;
  }
};

struct Field {
  mlir::StringAttr name;
  Arity arity = Arity::Single;
  Constraint constraint;
  /// Says what `constraint` accepts.
  std::string summary;
  /// The only type that the values, or the attribute, can have.
  mlir::Type exactType;
  /// The other fields whose type it has, unless it is given one.
  std::vector<FieldRef> peers;
  /// The error if that fails.
  std::string undeduced;
  /// The operands that a successor gets, or where control goes from a region.
  std::vector<FieldRef> onward;
  /// The ops that a symbol may refer to, if not any.
  std::vector<mlir::StringAttr> referents;

  mlir::Attribute defaultValue;
  AttrSyntax syntax = AttrSyntax::Plain;
  std::vector<std::string> keywords;
  std::vector<mlir::Attribute> choices;
  /// Whether a string may stand for a keyword.
  bool takesQuotes;
  /// The empty array, if the syntax has no characters for it.
  mlir::Attribute unwritten;
  /// Has one field for a `List`.
  std::vector<Field> element;
  /// The class of the attribute or the type, if it may be written without its
  /// name.
  const ParametricDefinition *parametric = nullptr;
};

/// A piece of an assembly format, which the Python side has checked.
struct FormatElement {
  enum class Kind {
    Keyword,
    Punctuation,
    /// Printed as it is, in place of the usual space.
    Whitespace,
    Variable,
    /// The types of `field`. `text` is "stripped" to print one without its
    /// name.
    Types,
    /// Has two `Types` as children.
    FunctionalType,
    /// `text` is "attributes" for the form with a keyword.
    AttrDict,
    /// `children` if `field` is present, or else `others`. `text` is "flag"
    /// if the field is a unit attribute.
    Group,
    /// Its children are groups, which may come in any order. `text` is "," if
    /// commas separate them.
    AnyOrder,
    /// The `x` of `4xf32`, which the lexer takes for the start of a word.
    Times,
    /// Calls the hooks "parse `text`" and "print `text`". Its children are the
    /// variables and types that they parse, and `others` those parsed before.
    Custom,
    /// The visibility, the name, the arguments and the results of a function.
    Signature,
    /// The entry arguments of the region `field`.
    Arguments,
    PropDict,
  };

  Kind kind;
  std::string text;
  FieldRef field = {};
  std::vector<FormatElement> children, others;
  /// The error if it is not in the text, or empty if it need not be.
  std::string expected;
  /// The attributes that a dictionary leaves out.
  std::vector<mlir::StringAttr> elided;
};

using Format = std::vector<FormatElement>;

/// A range of an op's operands, results, regions or successors.
struct Segment {
  unsigned start, size;
};

/// The types of `target` follow from those of `source`.
struct TypeRelation {
  FieldRef source, target;
  /// Empty if they are the same, "element_type", or the name of a hook.
  std::string transform;
};

struct FieldEffect {
  Effect kind;
  /// Without one, the effect is on any memory.
  std::optional<FieldRef> field;
};

/// Fields that must have one type.
struct TypeGroup {
  std::vector<FieldRef> fields;
  /// What else will do: nothing if it is empty, equal "lists" of types,
  /// compatible "shapes", or what the hook of this name accepts.
  std::string leniency;
  /// Whether they may differ, but the syntax may leave one out.
  bool isImplied;
};

/// What ops, types and attributes share.
struct Definition {
  std::string name;
  /// The attributes of an op include those of its traits. The parameters of a
  /// type or an attribute count as attributes.
  std::vector<std::vector<Field>> fieldsByKind;
  std::optional<Format> format;
  /// By their names in ODS, and some facts that the Python side has derived.
  /// Each has its slot, if it needs one: see StaticInterfaces.cpp.
  llvm::StringMap<unsigned> traits;
  std::shared_ptr<Origin> origin;

  llvm::ArrayRef<Field> fields(FieldKind kind) const {
    return fieldsByKind[unsigned(kind)];
  }
  llvm::ArrayRef<Field> attributes() const {
    return fields(FieldKind::Attribute);
  }
  const Field &operator[](FieldRef ref) const {
    return fields(ref.kind)[ref.index];
  }
  bool hasTrait(llvm::StringRef trait) const { return traits.contains(trait); }
};

struct OpDefinition : Definition {
  /// For each kind, the attribute with the size of each field, if it needs one.
  std::vector<mlir::StringAttr> segmentNames;
  /// For each kind, the error if the op has `{0}` of them and that is wrong.
  std::vector<std::string> wrongCounts;

  /// What the traits were given, under keys that each shares with its model.
  llvm::StringMap<std::vector<FieldRef>> roles;
  std::vector<mlir::StringAttr> parents;
  mlir::StringAttr implicitTerminator, defaultDialect;
  /// For a constant, the attribute that it folds to.
  std::optional<FieldRef> constantValue;
  std::vector<FieldEffect> effects;
  std::vector<TypeGroup> typeGroups;
  std::vector<TypeRelation> relations;

  /// Each is empty or null if no trait has given the role.
  llvm::ArrayRef<FieldRef> fieldsFor(llvm::StringRef role) const;
  mlir::Region *regionFor(mlir::Operation *op, llvm::StringRef role) const;

  /// The fields must be next to each other.
  mlir::MutableOperandRange getOperands(mlir::Operation *op,
                                        llvm::ArrayRef<FieldRef> refs) const;

  /// Shares `total` evenly among the fields that are not single. Fails if they
  /// cannot take that many.
  mlir::LogicalResult share(FieldKind kind, unsigned total,
                            llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Gives the size of each field of `kind`. Fails if `op` is malformed.
  mlir::LogicalResult getSizes(mlir::Operation *op, FieldKind kind,
                               llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Empty if `op` is malformed, since MLIR asks about unverified ops too.
  Segment getSegment(mlir::Operation *op, FieldRef ref) const;

  llvm::MutableArrayRef<mlir::Region> getRegions(mlir::Operation *op,
                                                 FieldRef ref) const;

  /// The types of a field's values, or the inner type of its attribute.
  TypeList getTypes(mlir::Operation *op, FieldRef ref) const;
};

/// A type or an attribute with parameters. One that is absent is null.
///
/// With the trait "Text", the first parameter is all of its syntax: see
/// `parseText`. With "TypedAttr", the last is the type after an attribute.
struct ParametricDefinition : Definition {
  bool isType;
  /// Its own number, and the identities of its Python class and those bases.
  std::vector<int64_t> identities;

  /// Set when it is added to a dialect.
  mlir::MLIRContext *context = nullptr;
  mlir::TypeID typeID;

  TypeOrAttr getUnchecked(llvm::ArrayRef<mlir::Attribute> values) const;
  /// Returns what is wrong, or an empty string. Fails if a hook broke.
  mlir::FailureOr<std::string> check(llvm::ArrayRef<mlir::Attribute> values,
                                     mlir::Location loc) const;
};

/// Returns null unless `instance` belongs to a defined dialect.
const ParametricDefinition *lookupDefinition(TypeOrAttr instance);

/// Returns the parameters of an instance of a `ParametricDefinition`.
llvm::ArrayRef<mlir::Attribute> getParameters(TypeOrAttr instance);

/// Returns how many operands, results, regions or successors `op` has.
unsigned countOf(mlir::Operation *op, FieldKind kind);

inline mlir::ValueRange valuesOf(mlir::Operation *op, FieldKind kind) {
  return kind == FieldKind::Operand ? mlir::ValueRange(op->getOperands())
                                    : mlir::ValueRange(op->getResults());
}

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_DEFINITION_H
