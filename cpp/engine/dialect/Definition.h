//===- Definition.h - What ops, types and attributes are made of ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_DIALECT_DEFINITION_H
#define LATHE_ENGINE_DIALECT_DEFINITION_H

#include "engine/dialect/Origin.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpDefinition.h"

#include <array>
#include <functional>
#include <memory>
#include <string>

namespace lathe {

using TypeOrAttr = llvm::PointerUnion<mlir::Type, mlir::Attribute>;
using Constraint = std::function<bool(TypeOrAttr)>;

mlir::TypeID getTypeID(TypeOrAttr subject);

/// Returns the element type of a container type, the type of a typed attribute
/// or the value of a `TypeAttr`. Null for anything else.
mlir::Type getInnerType(TypeOrAttr subject);

namespace constraints {
Constraint isA(mlir::TypeID id);
/// For the classes of `mlir.ir` that no one TypeID stands for. Returns an empty
/// function if `className` is not one of them.
Constraint isA(llvm::StringRef className);
Constraint equalTo(TypeOrAttr expected);
Constraint anyOf(std::vector<Constraint> choices);
Constraint allOf(std::vector<Constraint> parts);
/// Compares a number: "width", "signedness", "rank", "dynamic sizes", "value"
/// or "length". What has no such number is not accepted.
Constraint inRange(llvm::StringRef measure, int64_t low, int64_t high);
Constraint withInnerType(Constraint outer, Constraint inner);
Constraint arrayOf(Constraint element);
/// An integer of `type` that is one of `cases`, or with `isFlags` their union.
Constraint enumOf(mlir::Type type, std::vector<uint64_t> cases, bool isFlags);
/// An instance of a definition that has `base` among its `bases`.
Constraint derivedFrom(uintptr_t base);
} // namespace constraints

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
  /// An instance of `parametric`, without `#dialect.name` or `!dialect.name`.
  Stripped,
  /// An integer among `cases`, as the keyword at the same place.
  Enum,
  /// The same for the bits of an integer, as `read|write`.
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
  FieldKind kind;
  unsigned index;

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

  mlir::Attribute defaultValue;
  AttrSyntax syntax = AttrSyntax::Plain;
  std::vector<std::string> keywords;
  std::vector<uint64_t> cases;
  std::shared_ptr<Field> element;
  /// The class of the attribute or the type, if it may be written without its
  /// name.
  const ParametricDefinition *parametric = nullptr;

  std::optional<size_t> getFixedCount() const {
    return arity == Arity::Single ? std::optional<size_t>(1) : std::nullopt;
  }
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
    /// `children` if `field` is present, or else `otherwise`. `text` is "flag"
    /// if the field is a unit attribute.
    Group,
    /// Its children are groups, which may come in any order.
    AnyOrder,
    /// The `x` of `4xf32`, which the lexer takes for the start of a word.
    Times,
    /// Its children are variables, written as `name = value` in any order.
    Struct,
    /// Calls the hooks "parse `text`" and "print `text`". Its children are the
    /// variables and types that they parse, or references.
    Custom,
    /// Its child has been parsed already.
    Reference,
    /// The visibility, the name, the arguments and the results of a function.
    Signature,
    /// The entry arguments of the region `field`.
    Arguments,
    PropDict,
  };

  /// In place of an index, stands for all the fields of a kind.
  static constexpr unsigned allFields = ~0u;

  Kind kind;
  std::string text;
  FieldRef field = {};
  std::vector<FormatElement> children, otherwise;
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

struct OpDefinition {
  std::string name;
  std::array<std::vector<Field>, 5> fieldsByKind;
  std::optional<Format> format;
  /// Whether the syntax may leave the type of an operand or a result out.
  bool omitsTypes = false;

  /// The attributes that belong to the op: its fields, and those of its traits.
  std::vector<mlir::StringAttr> inherentNames;

  /// Whether the sizes of the operands' and the results' fields are stored.
  std::array<bool, 2> hasSegments = {};

  /// By their names in ODS.
  std::vector<std::string> traits;
  /// What the traits were given, under keys that each shares with its model.
  llvm::StringMap<std::vector<FieldRef>> roles;
  llvm::StringMap<std::vector<mlir::StringAttr>> names;
  std::vector<std::pair<Effect, std::optional<FieldRef>>> effects;
  /// Disjoint groups, in which a type that is not given is that of the others.
  std::vector<std::vector<FieldRef>> sameTypes;
  /// The groups in which a compatible type will not do.
  std::vector<std::vector<FieldRef>> equalTypes;
  /// Groups of variadic fields with the same list of types, or just one type.
  std::vector<std::vector<FieldRef>> equalLists;
  std::vector<TypeRelation> relations;
  /// For a constant, the attribute that it folds to.
  mlir::StringAttr constantValue;

  std::shared_ptr<Origin> origin;

  llvm::ArrayRef<Field> fields(FieldKind kind) const {
    return fieldsByKind[unsigned(kind)];
  }
  const Field &operator[](FieldRef ref) const {
    return fields(ref.kind)[ref.index];
  }
  bool hasTrait(llvm::StringRef trait) const {
    return llvm::is_contained(traits, trait);
  }

  /// Each is empty or null if no trait has given the role.
  llvm::ArrayRef<FieldRef> fieldsFor(llvm::StringRef role) const;
  llvm::ArrayRef<mlir::StringAttr> namesFor(llvm::StringRef role) const;
  mlir::Region *regionFor(mlir::Operation *op, llvm::StringRef role) const;
  /// The fields of the role must be next to each other.
  mlir::MutableOperandRange operandsFor(mlir::Operation *op,
                                        llvm::StringRef role) const;
  mlir::StringAttr getImplicitTerminator() const;

  /// The attribute with the size of each field, if `kind` needs one.
  llvm::StringRef getSegmentAttrName(FieldKind kind) const;

  /// Shares `total` evenly among the fields that are not single. Fails if they
  /// cannot take that many.
  mlir::LogicalResult share(FieldKind kind, unsigned total,
                            llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Gives the size of each field of `kind`. Fails if `op` is malformed.
  mlir::LogicalResult getSizes(mlir::Operation *op, FieldKind kind,
                               llvm::SmallVectorImpl<int32_t> &sizes) const;

  /// Empty if `op` is malformed, since MLIR asks about unverified ops too.
  Segment getSegment(mlir::Operation *op, FieldRef ref) const;

  void getRegions(mlir::Operation *op, FieldRef ref,
                  llvm::SmallVectorImpl<mlir::Region *> &regions) const;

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
  std::vector<std::string> traits;
  /// The identities of its Python class and of all the bases of that.
  std::vector<uintptr_t> bases;
  std::shared_ptr<Origin> origin;

  /// Set when it is added to a dialect.
  mlir::MLIRContext *context = nullptr;
  mlir::TypeID typeID;

  /// With "Text", the first parameter is all of its syntax: see `parseText`.
  /// With "TypedAttr", the last one is the type that follows an attribute.
  bool hasTrait(llvm::StringRef trait) const {
    return llvm::is_contained(traits, trait);
  }

  TypeOrAttr getUnchecked(llvm::ArrayRef<mlir::Attribute> values) const;
  Verdict check(llvm::ArrayRef<mlir::Attribute> values,
                mlir::Location loc) const;
};

/// Returns how many operands, results, regions or successors `op` has.
unsigned countOf(mlir::Operation *op, FieldKind kind);

/// Returns "operand", "result" and so on.
llvm::StringRef nounOf(FieldKind kind);

} // namespace lathe

#endif // LATHE_ENGINE_DIALECT_DEFINITION_H
