//===- Expression.cpp - Conditions and computed constants -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/Expression.h"

#include "engine/rules/KnownOps.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Reading an outcome
//===----------------------------------------------------------------------===//

std::optional<Number> lathe::toNumber(const Evaluation &outcome,
                                      MLIRContext *context) {
  if (auto *number = std::get_if<Number>(&outcome))
    return *number;
  if (auto *attribute = std::get_if<Attribute>(&outcome))
    return Number::of(*attribute);
  if (auto *truth = std::get_if<bool>(&outcome))
    return Number{APInt(1, *truth), IntegerType::get(context, 1)};
  return std::nullopt;
}

std::optional<bool> lathe::toCondition(const Evaluation &outcome) {
  if (auto *truth = std::get_if<bool>(&outcome))
    return *truth;
  std::optional<Number> number = toNumber(outcome, nullptr);
  const APInt *bit = number ? number->getInteger() : nullptr;
  if (!bit || bit->getBitWidth() != 1)
    return std::nullopt;
  return bit->isOne();
}

Type lathe::toType(const Evaluation &outcome) {
  if (auto *type = std::get_if<Type>(&outcome))
    return *type;
  if (auto *value = std::get_if<Value>(&outcome))
    return value->getType();
  if (auto *number = std::get_if<Number>(&outcome))
    return number->type;
  auto *attribute = std::get_if<Attribute>(&outcome);
  if (!attribute)
    return {};
  if (auto typed = dyn_cast<TypedAttr>(*attribute))
    return typed.getType();
  auto wrapper = dyn_cast<TypeAttr>(*attribute);
  return wrapper ? wrapper.getValue() : Type();
}

Attribute lathe::toAttribute(const Evaluation &outcome, MLIRContext *context) {
  if (auto *attribute = std::get_if<Attribute>(&outcome))
    return *attribute;
  if (auto *type = std::get_if<Type>(&outcome))
    return TypeAttr::get(*type);
  std::optional<Number> number = toNumber(outcome, context);
  if (number && !number->type)
    number =
        number->as(number->getFloat() ? Type(Float64Type::get(context))
                                      : Type(IntegerType::get(context, 64)));
  return number ? number->toAttribute() : Attribute();
}

std::string lathe::toText(const Evaluation &outcome) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (auto *truth = std::get_if<bool>(&outcome)) {
    stream << (*truth ? "true" : "false");
  } else if (auto *attribute = std::get_if<Attribute>(&outcome)) {
    AsmState state(attribute->getContext(),
                   OpPrintingFlags().elideLargeElementsAttrs(8));
    attribute->print(stream, state);
  } else if (auto *number = std::get_if<Number>(&outcome)) {
    SmallString<24> digits;
    if (number->getFloat())
      number->getFloat()->toString(digits);
    else
      number->getInteger()->toStringSigned(digits);
    stream << digits;
    if (number->type)
      stream << " : " << number->getElementType();
  } else if (Type type = toType(outcome)) {
    stream << (std::holds_alternative<Value>(outcome) ? "a value of " : "")
           << type;
  }
  return text;
}

//===----------------------------------------------------------------------===//
// The operators on types and attributes
//===----------------------------------------------------------------------===//

/// Counts from the end for a negative index, as Python does.
static std::optional<size_t> toPosition(const Evaluation &index, size_t size,
                                        MLIRContext *context) {
  std::optional<Number> number = toNumber(index, context);
  std::optional<int64_t> value = number && number->getInteger()
                                     ? number->getInteger()->trySExtValue()
                                     : std::nullopt;
  if (!value || *value >= int64_t(size) || *value < -int64_t(size))
    return std::nullopt;
  return *value < 0 ? *value + size : *value;
}

/// A scalar has an empty shape, and an unranked type none.
static std::optional<ArrayRef<int64_t>> shapeOf(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (shaped && !shaped.hasRank())
    return std::nullopt;
  return shaped ? shaped.getShape() : ArrayRef<int64_t>();
}

static bool isFixed(Type type, size_t dimension) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? !vector.getScalableDims()[dimension]
                : !cast<ShapedType>(type).isDynamicDim(dimension);
}

static bool hasFixedShape(Type type) {
  std::optional<ArrayRef<int64_t>> shape = shapeOf(type);
  return shape && llvm::all_of(llvm::seq(shape->size()), [&](size_t dimension) {
           return isFixed(type, dimension);
         });
}

static Evaluation askAboutShape(Operator op, Type type,
                                const Evaluation &argument) {
  std::optional<ArrayRef<int64_t>> shape = shapeOf(type);
  if (!shape)
    return Undefined{"the type has no rank"};
  if (op == Operator::Rank)
    return Number::plain(shape->size());
  if (op == Operator::Dim) {
    std::optional<size_t> dimension =
        toPosition(argument, shape->size(), type.getContext());
    if (!dimension)
      return Undefined{"there is no such dimension"};
    if (!isFixed(type, *dimension))
      return Undefined{"the size is dynamic"};
    return Number::plain((*shape)[*dimension]);
  }

  Type other = op == Operator::HasShapeOf ? toType(argument) : type;
  if (!other || !hasFixedShape(type) || !hasFixedShape(other))
    return Undefined{"a size is dynamic"};
  if (op == Operator::HasShapeOf)
    return *shape == *shapeOf(other);
  int64_t count = 1;
  for (int64_t size : *shape)
    if (llvm::MulOverflow(count, size, count))
      return Undefined{"the count overflows"};
  return Number::plain(count);
}

static Evaluation withElementType(Type type, Type element) {
  if (!element)
    return Undefined{"it needs something with a type"};
  if (!isa<ShapedType>(type))
    return element;
  if (isa<VectorType>(type)   ? !VectorType::isValidElementType(element)
      : isa<TensorType>(type) ? !TensorType::isValidElementType(element)
                              : !BaseMemRefType::isValidElementType(element))
    return Undefined{"the type cannot have such elements"};
  return Type(cast<ShapedType>(type).clone(element));
}

static Evaluation askAboutType(Operator op, Type type,
                               const Evaluation &argument) {
  Type element = elementTypeOf(type);
  unsigned width = bitWidthOf(element);
  switch (op) {
  case Operator::TypeOf:
    return type;
  case Operator::ElementType:
    return element;
  case Operator::WithElementType:
    return withElementType(type, elementTypeOf(toType(argument)));
  case Operator::BitWidth:
    if (!width)
      return Undefined{"the type is no integer or float"};
    return Number::plain(width);
  case Operator::SignedMin:
  case Operator::SignedMax:
    if (!width || !element.isIntOrIndex())
      return Undefined{"it needs integers"};
    return Number{op == Operator::SignedMin ? APInt::getSignedMinValue(width)
                                            : APInt::getSignedMaxValue(width),
                  type};
    // clang-format off
  case Operator::HasStaticShape: return hasFixedShape(type);
  case Operator::IsInteger: return isa<IntegerType>(element);
  case Operator::IsIndex: return isa<IndexType>(element);
  case Operator::IsFloat: return isa<FloatType>(element);
  case Operator::IsVector: return isa<VectorType>(type);
  case Operator::IsTensor: return isa<TensorType>(type);
  case Operator::IsMemRef: return isa<BaseMemRefType>(type);
  default: return askAboutShape(op, type, argument);
    // clang-format on
  }
}

static std::optional<SmallVector<int64_t>> integersOf(Attribute attribute) {
  if (auto wide = dyn_cast<DenseI64ArrayAttr>(attribute))
    return llvm::to_vector(wide.asArrayRef());
  if (auto narrow = dyn_cast<DenseI32ArrayAttr>(attribute))
    return llvm::to_vector_of<int64_t>(narrow.asArrayRef());
  return std::nullopt;
}

static Evaluation elementOf(Attribute attribute, const Evaluation &index) {
  auto array = dyn_cast<ArrayAttr>(attribute);
  std::optional<SmallVector<int64_t>> integers = integersOf(attribute);
  if (!array && !integers)
    return Undefined{"it needs an array"};
  std::optional<size_t> position = toPosition(
      index, array ? array.size() : integers->size(), attribute.getContext());
  if (!position)
    return Undefined{"there is no such element"};
  if (array)
    return array[*position];
  return Number::plain((*integers)[*position]);
}

static Evaluation isIdentity(Attribute attribute) {
  if (std::optional<SmallVector<int64_t>> integers = integersOf(attribute))
    return llvm::equal(*integers, llvm::seq<int64_t>(integers->size()));
  auto array = dyn_cast<ArrayAttr>(attribute);
  ArrayRef<Attribute> maps = array ? array.getValue() : ArrayRef(attribute);
  if (!llvm::all_of(maps, llvm::IsaPred<AffineMapAttr>))
    return Undefined{"it needs affine maps or a permutation"};
  return llvm::all_of(maps, [](Attribute map) {
    return cast<AffineMapAttr>(map).isIdentity();
  });
}

/// For operands that are not both numbers.
static Evaluation relate(Operator op, const Evaluation &left,
                         const Evaluation &right) {
  auto *a = std::get_if<Attribute>(&left), *b = std::get_if<Attribute>(&right);
  if (op == Operator::And || op == Operator::Or)
    if (Attribute flags =
            a && b ? combineFlags(*a, *b, op == Operator::Or) : nullptr)
      return flags;
  // What holds for a whole constant need not hold for each of its elements.
  if ((op != Operator::Eq && op != Operator::Ne) ||
      left.index() != right.index() || std::holds_alternative<Number>(left) ||
      (a && (isa<ElementsAttr>(*a) || isa<ElementsAttr>(*b))))
    return Undefined{"it needs numbers or splats"};
  auto *value = std::get_if<Value>(&left);
  bool same = a       ? *a == *b
              : value ? *value == std::get<Value>(right)
                      : toType(left) == toType(right);
  return same == (op == Operator::Eq);
}

//===----------------------------------------------------------------------===//
// Evaluation
//===----------------------------------------------------------------------===//

static Evaluation apply(Operator op, const Evaluation &first,
                        const Evaluation &second, MLIRContext *context) {
  if (op >= Operator::At) {
    auto *attribute = std::get_if<Attribute>(&first);
    if (!attribute)
      return Undefined{"it needs an attribute"};
    return op == Operator::At ? elementOf(*attribute, second)
                              : isIdentity(*attribute);
  }
  if (op >= Operator::TypeOf) {
    if (Type type = toType(first))
      return askAboutType(op, type, second);
    return Undefined{"it needs something with a type"};
  }

  std::optional<Number> number = toNumber(first, context);
  if (op < Operator::Invert) {
    std::optional<Number> other = toNumber(second, context);
    return number && other ? computeNumber(op, *number, *other, context)
                           : relate(op, first, second);
  }
  if (!number)
    return Undefined{"it needs a number or a splat"};
  if (op < Operator::ZExt)
    return computeNumber(op, *number);
  if (Type type = toType(second))
    return castNumber(op, *number, elementTypeOf(type));
  return Undefined{"it needs something with a type"};
}

static Evaluation evaluateLeaf(const Expression &leaf,
                               const Bindings &bindings) {
  switch (leaf.op) {
  case Operator::Literal:
    return leaf.literal;
  case Operator::BoundValue:
    return Value::getFromOpaquePointer(bindings.variables[leaf.index]);
  case Operator::BoundType:
    return Type::getFromOpaquePointer(bindings.variables[leaf.index]);
  case Operator::BoundAttribute:
    return Attribute::getFromOpaquePointer(bindings.variables[leaf.index]);
  default:
    if (leaf.index < bindings.root->getNumResults())
      return bindings.root->getResult(leaf.index).getType();
    return Undefined{"the root has no such result", &leaf};
  }
}

Evaluation Expression::evaluate(const Bindings &bindings) const {
  if (operands.empty())
    return evaluateLeaf(*this, bindings);
  Evaluation first = operands[0].evaluate(bindings);
  if (std::holds_alternative<Undefined>(first))
    return first;

  if (op == Operator::Select || op == Operator::And || op == Operator::Or) {
    std::optional<bool> truth = toCondition(first);
    if (op == Operator::Select)
      return truth ? operands[*truth ? 1 : 2].evaluate(bindings)
                   : Undefined{"it needs a condition", this};
    if (truth == (op == Operator::Or))
      return first;
  }

  Evaluation second =
      operands.size() > 1 ? operands[1].evaluate(bindings) : false;
  if (std::holds_alternative<Undefined>(second))
    return second;
  Evaluation result = apply(op, first, second, bindings.root->getContext());
  if (auto *undefined = std::get_if<Undefined>(&result))
    undefined->culprit = this;
  return result;
}

static void collectVariables(const Expression &expression,
                             SmallVectorImpl<const Expression *> &variables) {
  for (const Expression &operand : expression.operands)
    collectVariables(operand, variables);
  if (expression.op > Operator::Literal && expression.op < Operator::RootType &&
      llvm::none_of(
          variables,
          [&](const Expression *known) {
            return known->index == expression.index;
          }))
    variables.push_back(&expression);
}

std::string Expression::explain(const Evaluation &outcome,
                                const Bindings &bindings) const {
  auto *undefined = std::get_if<Undefined>(&outcome);
  const Expression &subject = undefined ? *undefined->culprit : *this;
  std::string message = "`" + subject.text + "` is " +
                        (undefined ? "undefined" : toText(outcome));
  SmallVector<const Expression *> variables;
  if (!subject.operands.empty())
    collectVariables(subject, variables);
  for (const Expression *variable : variables)
    message += (variable == variables.front() ? " for " : ", ") +
               variable->text + " = " + toText(variable->evaluate(bindings));
  return undefined ? message + ": " + undefined->reason : message;
}
