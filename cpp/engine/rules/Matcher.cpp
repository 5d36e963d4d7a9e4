//===- Matcher.cpp - Matching many trees at once --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/Matcher.h"

#include "engine/rules/Expression.h"
#include "engine/rules/KnownOps.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace lathe;

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

namespace {
/// Where a path leads. Both are null if it leads nowhere.
struct Place {
  Operation *op = nullptr;
  Value value = nullptr;
};
} // namespace

static Place follow(ArrayRef<Hop> path, Operation *op) {
  Value value;
  for (auto [kind, index] : path) {
    if (!op)
      return {};
    if (kind == Hop::Kind::Operand) {
      if (index >= op->getNumOperands())
        return {};
      value = op->getOperand(index);
      op = value.getDefiningOp();
    } else if (kind == Hop::Kind::Argument) {
      if (index >= op->getBlock()->getNumArguments())
        return {};
      value = op->getBlock()->getArgument(index);
      op = nullptr;
    } else {
      if (index >= op->getNumRegions() || !op->getRegion(index).hasOneBlock() ||
          op->getRegion(index).front().empty())
        return {};
      value = nullptr;
      op = &op->getRegion(index).front().back();
    }
  }
  return {op, value};
}

static std::optional<uint64_t> present(const void *pointer) {
  if (!pointer)
    return std::nullopt;
  return reinterpret_cast<uintptr_t>(pointer);
}

static std::optional<uint64_t> presentIf(bool condition) {
  return condition ? std::optional<uint64_t>(0) : std::nullopt;
}

/// Returns the integer that would build the constant `op`. Bits with the top
/// one set have two.
static std::optional<uint64_t> integerOf(Operation *op, bool negative) {
  std::optional<Number> number = Number::of(constantOf(op));
  if (!number)
    return std::nullopt;
  if (const APFloat *real = number->getFloat()) {
    llvm::APSInt integer(64, /*isUnsigned=*/!negative);
    bool exact = false;
    real->convertToInteger(integer, APFloat::rmTowardZero, &exact);
    if (!exact || real->isNegative() != negative)
      return std::nullopt;
    return integer.getZExtValue();
  }
  // Some dialects let the attribute have another width than the result.
  APInt bits = *number->getInteger();
  if (Type type = op->getResult(0).getType();
      type != number->type && type.isIntOrIndex())
    bits = bits.getBitWidth() == 1 || number->type.isUnsignedInteger()
               ? bits.zextOrTrunc(bitWidthOf(type))
               : bits.sextOrTrunc(bitWidthOf(type));
  if (!negative)
    return bits.tryZExtValue();
  return bits.isNegative() ? bits.trySExtValue() : std::nullopt;
}

static bool isFloat(Operation *op, double plain) {
  std::optional<Number> found = Number::of(constantOf(op));
  if (!found || !found->getFloat())
    return false;
  std::optional<Number> wanted = Number{APFloat(plain), {}}.as(found->type);
  return wanted && wanted->getFloat()->bitwiseIsEqual(*found->getFloat());
}

static Operation *firstWithEffects(Block &block) {
  for (Operation &op : llvm::drop_end(block))
    if (!isMemoryEffectFree(&op))
      return &op;
  return nullptr;
}

std::optional<uint64_t> Term::read(Operation *root) const {
  auto [op, value] = follow(path, root);
  if (kind >= Kind::Value ? !value : !op)
    return std::nullopt;

  switch (kind) {
  case Kind::Op:
    return present(op);
  case Kind::OpName:
    return present(op->getName().getAsOpaquePointer());
  case Kind::NumOperands:
    return op->getNumOperands();
  case Kind::NumResults:
    return op->getNumResults();
  case Kind::NumRegions:
    return op->getNumRegions();
  case Kind::OneUse:
    return presentIf(op->hasOneUse());
  case Kind::ResultType:
    if (index >= op->getNumResults())
      return std::nullopt;
    return present(op->getResult(index).getType().getAsOpaquePointer());
  case Kind::Region:
    return present(index < op->getNumRegions() ? &op->getRegion(index)
                                               : nullptr);
  case Kind::Attribute:
    return present(op->getAttr(name).getAsOpaquePointer());
  case Kind::NoAttribute:
    return presentIf(!op->getAttr(name));
  case Kind::Flags:
    return presentIf((flagsOf(op->getAttr(name)) & index) == index);
  case Kind::Constant:
    return present(constantOf(op).getAsOpaquePointer());
  case Kind::Negative:
  case Kind::Natural:
    return integerOf(op, kind == Kind::Negative);
  case Kind::Float:
    return presentIf(isFloat(op, number));
  case Kind::NumArguments:
    return op->getBlock()->getNumArguments();
  case Kind::NoEffects:
    return presentIf(!firstWithEffects(*op->getBlock()));
  case Kind::Value:
    return present(value.getAsOpaquePointer());
  case Kind::Visible:
    return presentIf(
        root->getParentRegion() &&
        value.getParentRegion()->isAncestor(root->getParentRegion()));
  case Kind::ResultNumber:
    if (!op)
      return std::nullopt;
    return cast<OpResult>(value).getResultNumber();
  case Kind::Type:
    return present(value.getType().getAsOpaquePointer());
  }
  llvm_unreachable("every kind has a case");
}

static std::string quote(Operation *op) {
  return ("'" + op->getName().getStringRef() + "'").str();
}

std::string Term::describe(Operation *root) const {
  auto [op, value] = follow(path, root);
  if (!op && !value)
    return "missing";
  if (kind == Kind::Type)
    return toText(value.getType());
  if (!op)
    return "a block argument";

  switch (kind) {
  case Kind::NumOperands:
  case Kind::NumResults:
  case Kind::NumRegions:
  case Kind::NumArguments:
  case Kind::ResultNumber:
    return std::to_string(*read(root));
  case Kind::OneUse:
    return std::to_string(llvm::range_size(op->getUses()));
  case Kind::ResultType:
    return toText(op->getResult(index).getType());
  case Kind::Attribute:
  case Kind::NoAttribute:
  case Kind::Flags:
    return op->getAttr(name) ? toText(op->getAttr(name)) : "missing";
  case Kind::NoEffects:
    return quote(firstWithEffects(*op->getBlock()));
  default:
    if (Attribute constant = value ? constantOf(op) : nullptr)
      return "the constant " + toText(constant);
    return (value ? "a result of " : "") + quote(op);
  }
}

bool Test::passes(Operation *root) const {
  std::optional<uint64_t> found = term.read(root);
  return found && (!expected || found == expected) &&
         (!twin || found == twin->read(root));
}

//===----------------------------------------------------------------------===//
// The decision tree
//===----------------------------------------------------------------------===//

template <typename Cases>
static auto findCase(Cases &cases, uint64_t key) {
  return llvm::partition_point(cases,
                               [&](auto &entry) { return entry.first < key; });
}

void Matcher::add(unsigned tree, ArrayRef<Test> tests) {
  if (tests.empty())
    return matched.push_back(tree);

  const Test &test = tests.front();
  auto branch = llvm::find_if(branches, [&](const Branch &branch) {
    return branch.test.term == test.term && branch.test.twin == test.twin &&
           branch.test.expected.has_value() == test.expected.has_value();
  });
  if (branch == branches.end())
    branch = &branches.emplace_back(Branch{test, {}});

  uint64_t key = test.expected.value_or(0);
  auto next = findCase(branch->cases, key);
  if (next == branch->cases.end() || next->first != key)
    next = branch->cases.emplace(next, key, std::make_unique<Matcher>());
  next->second->add(tree, tests.drop_front());
}

void Matcher::match(Operation *root, SmallVectorImpl<unsigned> &trees) const {
  trees.append(matched);
  for (const auto &[test, cases] : branches) {
    std::optional<uint64_t> found = test.term.read(root);
    if (!found || (test.twin && found != test.twin->read(root)))
      continue;
    uint64_t key = test.expected ? *found : 0;
    auto next = findCase(cases, key);
    if (next != cases.end() && next->first == key)
      next->second->match(root, trees);
  }
}
