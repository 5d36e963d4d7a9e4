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

static LLVM_ATTRIBUTE_ALWAYS_INLINE Place follow(ArrayRef<Hop> path,
                                                 Operation *op) {
  Value value;
  for (auto [kind, index] : path) {
    if (!op)
      return {};
    if (kind == HopKind::Operand) {
      if (index >= op->getNumOperands())
        return {};
      value = op->getOperand(index);
      op = isa<OpResult>(value) ? cast<OpResult>(value).getOwner() : nullptr;
    } else if (kind == HopKind::Argument) {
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

/// Reads `term` at the `place` that its path leads to from `root`.
static LLVM_ATTRIBUTE_ALWAYS_INLINE std::optional<uint64_t>
readAt(const Term &term, Place place, Operation *root) {
  const auto &[kind, path, index, name, number] = term;
  auto [op, value] = place;
  if (kind >= TermKind::Value ? !value : !op)
    return std::nullopt;

  switch (kind) {
  case TermKind::Op:
    return present(op);
  case TermKind::OpName:
    return present(op->getName().getAsOpaquePointer());
  case TermKind::NumOperands:
    return op->getNumOperands();
  case TermKind::NumResults:
    return op->getNumResults();
  case TermKind::NumRegions:
    return op->getNumRegions();
  case TermKind::OneUse:
    return presentIf(op->hasOneUse());
  case TermKind::ResultType:
    if (index >= op->getNumResults())
      return std::nullopt;
    return present(op->getResult(index).getType().getAsOpaquePointer());
  case TermKind::Region:
    return present(index < op->getNumRegions() ? &op->getRegion(index)
                                               : nullptr);
  case TermKind::Attribute:
    return present(op->getAttr(name).getAsOpaquePointer());
  case TermKind::NoAttribute:
    return presentIf(!op->getAttr(name));
  case TermKind::Flags:
    return presentIf((flagsOf(op->getAttr(name)) & index) == index);
  case TermKind::Constant:
    return present(constantOf(op).getAsOpaquePointer());
  case TermKind::Negative:
  case TermKind::Natural:
    return integerOf(op, kind == TermKind::Negative);
  case TermKind::Float:
    return presentIf(isFloat(op, number));
  case TermKind::NumArguments:
    return op->getBlock()->getNumArguments();
  case TermKind::NoEffects:
    return presentIf(!firstWithEffects(*op->getBlock()));
  case TermKind::Value:
    return present(value.getAsOpaquePointer());
  case TermKind::Visible:
    return presentIf(
        root->getParentRegion() &&
        value.getParentRegion()->isAncestor(root->getParentRegion()));
  case TermKind::ResultNumber:
    if (!op)
      return std::nullopt;
    return cast<OpResult>(value).getResultNumber();
  case TermKind::Type:
    return present(value.getType().getAsOpaquePointer());
  }
  llvm_unreachable("every kind has a case");
}

std::optional<uint64_t> Term::read(Operation *root) const {
  // Most variables are operands, and need no look at what defines those.
  if (kind == TermKind::Value && !path.empty() &&
      path.back().kind == HopKind::Operand) {
    Operation *user = follow(ArrayRef(path).drop_back(), root).op;
    if (!user || path.back().index >= user->getNumOperands())
      return std::nullopt;
    return present(user->getOperand(path.back().index).getAsOpaquePointer());
  }
  return readAt(*this, follow(path, root), root);
}

static std::string quote(Operation *op) {
  return ("'" + op->getName().getStringRef() + "'").str();
}

std::string Term::describe(Operation *root) const {
  auto [op, value] = follow(path, root);
  if (!op && !value)
    return "missing";
  if (kind == TermKind::Type)
    return toText(value.getType());
  if (!op)
    return "a block argument";

  switch (kind) {
  case TermKind::NumOperands:
  case TermKind::NumResults:
  case TermKind::NumRegions:
  case TermKind::NumArguments:
  case TermKind::ResultNumber:
    return std::to_string(*read(root));
  case TermKind::OneUse:
    return std::to_string(llvm::range_size(op->getUses()));
  case TermKind::ResultType:
    return toText(op->getResult(index).getType());
  case TermKind::Attribute:
  case TermKind::NoAttribute:
  case TermKind::Flags:
    return op->getAttr(name) ? toText(op->getAttr(name)) : "missing";
  case TermKind::NoEffects:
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
  Matcher *node = this;
  ArrayRef<Hop> lastPath;
  for (const Test &test : tests) {
    auto branch = llvm::find_if(node->branches, [&](const Branch &branch) {
      return branch.test.term == test.term && branch.test.twin == test.twin &&
             branch.test.expected.has_value() == test.expected.has_value();
    });
    if (branch == node->branches.end())
      branch = &node->branches.emplace_back(
          Branch{test, lastPath.equals(test.term.path), {}});

    uint64_t key = test.expected.value_or(0);
    auto next = findCase(branch->cases, key);
    if (next == branch->cases.end() || next->first != key)
      next = branch->cases.emplace(next, key, std::make_unique<Matcher>());
    node = next->second.get();
    lastPath = test.term.path;
  }
  node->matched.push_back(tree);
}

void Matcher::match(Operation *root, Place last,
                    SmallVectorImpl<unsigned> &trees) const {
  for (const Matcher *node = this; node;) {
    for (unsigned tree : node->matched)
      trees.push_back(tree);
    ArrayRef<Branch> choices = std::exchange(node, nullptr)->branches;
    for (const Branch &branch : choices) {
      const Test &test = branch.test;
      Place place = branch.staysInPlace ? last : follow(test.term.path, root);
      std::optional<uint64_t> found = readAt(test.term, place, root);
      if (!found || (test.twin && found != test.twin->read(root)))
        continue;
      uint64_t key = test.expected ? *found : 0;
      auto next = findCase(branch.cases, key);
      if (next == branch.cases.end() || next->first != key)
        continue;
      // Most nodes have one branch, so the last needs no recursion.
      if (&branch != &choices.back()) {
        next->second->match(root, place, trees);
      } else {
        node = next->second.get();
        last = place;
      }
    }
  }
}
