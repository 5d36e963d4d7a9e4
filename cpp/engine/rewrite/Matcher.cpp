//===- Matcher.cpp - Matching many trees at once --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rewrite/Matcher.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace lathe;

static std::optional<uint64_t> present(const void *pointer) {
  if (!pointer)
    return std::nullopt;
  return reinterpret_cast<uintptr_t>(pointer);
}

static Attribute constantOf(Operation *op) {
  Attribute constant;
  matchPattern(op, m_Constant(&constant));
  return constant;
}

template <typename Scalar>
static Scalar scalarOf(Operation *op) {
  Attribute constant = constantOf(op);
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  return dyn_cast_if_present<Scalar>(constant);
}

static std::optional<uint64_t> integerOf(Operation *op) {
  auto scalar = scalarOf<IntegerAttr>(op);
  if (!scalar)
    return std::nullopt;
  APInt value = scalar.getValue();
  if (value.getBitWidth() == 1 || scalar.getType().isUnsignedInteger())
    return value.tryZExtValue();
  return value.trySExtValue();
}

static bool isFloat(Operation *op, double number) {
  auto scalar = scalarOf<FloatAttr>(op);
  return scalar && scalar.getValue().isExactlyValue(number);
}

std::optional<uint64_t> Term::read(Operation *op) const {
  Value value;
  for (unsigned operand : path) {
    if (value)
      op = value.getDefiningOp();
    if (!op || operand >= op->getNumOperands())
      return std::nullopt;
    value = op->getOperand(operand);
  }
  if (kind == Kind::Value)
    return present(value.getAsOpaquePointer());
  if (kind == Kind::Type)
    return present(value.getType().getAsOpaquePointer());
  if (value && !(op = value.getDefiningOp()))
    return std::nullopt;

  switch (kind) {
  case Kind::OpName:
    return present(op->getName().getAsOpaquePointer());
  case Kind::NumOperands:
    return op->getNumOperands();
  case Kind::NumResults:
    return op->getNumResults();
  case Kind::ResultType:
    if (index >= op->getNumResults())
      return std::nullopt;
    return present(op->getResult(index).getType().getAsOpaquePointer());
  case Kind::Attribute:
    return present(op->getAttr(name).getAsOpaquePointer());
  case Kind::Constant:
    return present(constantOf(op).getAsOpaquePointer());
  case Kind::Integer:
    return integerOf(op);
  case Kind::Float:
    return present(isFloat(op, number) ? op : nullptr);
  case Kind::ResultNumber:
    return cast<OpResult>(value).getResultNumber();
  default:
    return present(op);
  }
}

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
