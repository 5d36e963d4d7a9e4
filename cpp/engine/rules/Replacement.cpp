//===- Replacement.cpp - The right-hand side of a rule --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/rules/UserPattern.h"

#include "engine/dialect/OpModel.h"
#include "engine/rules/KnownOps.h"
#include "engine/support/Verifier.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace lathe;

Replacement::Op::Op(OperationName name)
    : name(name), keepsOperandType(lathe::keepsOperandType(name)),
      hasImplicitBody(lathe::hasImplicitBody(name)),
      isTerminator(name.hasTrait<OpTrait::IsTerminator>()),
      standsAlone(!lookupDefinition(name) &&
                  (hasImplicitBody || name.hasTrait<OpTrait::Elementwise>() ||
                   name.hasTrait<OpTrait::ConstantLike>())) {
  StringRef dialect = name.getDialectNamespace();
  if (standsAlone && keepsOperandType &&
      (dialect == "arith" || dialect == "math"))
    acceptedTypes = std::make_shared<decltype(acceptedTypes)::element_type>();
}

/// Runs the verifiers of `op` and of the ops right inside it, which are all
/// that a new op around old ones can upset.
static bool verifies(Operation *op) {
  if (!verifiesAlone(op))
    return false;
  for (Region &region : op->getRegions())
    for (Operation &child : region.getOps())
      if (!verifiesAlone(&child))
        return false;
  return !op->getNumRegions() ||
         succeeded(op->getName().verifyRegionInvariants(op));
}

namespace {
/// The new ops of one application. No listener hears of them until all are
/// known to be valid.
class Draft {
public:
  Draft(const Replacement &replacement, const Bindings &bindings)
      : replacement(replacement), bindings(bindings), root(bindings.root),
        // An error prints the op, and one in a block takes as long to print as
        // its whole function.
        inPlace(llvm::any_of(replacement.ops, [](const Replacement::Op &op) {
          return !op.standsAlone;
        })) {}
  ~Draft();

  /// Each that returns false sets `reason`, or has emitted an error.
  bool build();
  bool fitsTheUses(Verifier &verifier);
  void commit(PatternRewriter &rewriter);

  std::string reason;

private:
  bool decline(std::string why) { return reason = std::move(why), false; }
  bool addValue(Replacement::Source source, SmallVectorImpl<Value> &values);
  bool addResultTypes(const Replacement::Op &op, OperationState &state);
  bool createConstant(const Replacement::Op &op);
  bool create(const Replacement::Op &op);
  bool verifyLast(const Replacement::Op &op);

  const Replacement &replacement;
  const Bindings &bindings;
  Operation *root;
  /// Whether the ops are verified where they will be, or in no block.
  const bool inPlace;
  SmallVector<Operation *, 4> ops;
  SmallVector<Value, 2> results;
  /// Whether the last op has no attributes but flags, or is a computed number.
  bool lastIsPlain = false;
};
} // namespace

Draft::~Draft() {
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

bool Draft::addValue(Replacement::Source source,
                     SmallVectorImpl<Value> &values) {
  if (!source.result)
    values.push_back(
        Value::getFromOpaquePointer(bindings.variables[source.index]));
  else if (*source.result < ops[source.index]->getNumResults())
    values.push_back(ops[source.index]->getResult(*source.result));
  else
    return decline(llvm::formatv("'{0}' has no result {1}",
                                 ops[source.index]->getName(), *source.result));
  return true;
}

bool Draft::createConstant(const Replacement::Op &op) {
  const auto &[value, type, insistsOnType] = *op.constant;
  Evaluation outcome = value.evaluate(bindings);
  if (std::holds_alternative<Undefined>(outcome))
    return decline(value.explain(outcome, bindings));
  Evaluation typeOutcome = type ? type->evaluate(bindings) : false;
  Type wanted = toType(typeOutcome);

  Attribute attribute;
  lastIsPlain = false;
  if (auto *given = std::get_if<Attribute>(&outcome);
      given && (!type || toType(outcome) == wanted)) {
    attribute = *given;
  } else if (std::optional<Number> number =
                 toNumber(outcome, root->getContext())) {
    lastIsPlain = true;
    bool needsType = insistsOnType || !number->type;
    if (needsType && !wanted)
      return decline(type->explain(typeOutcome, bindings));
    if (std::optional<Number> typed = wanted ? number->as(wanted) : number)
      attribute = typed->toAttribute();
    else if (!needsType)
      attribute = number->toAttribute();
  }
  Operation *constant =
      attribute ? lathe::createConstant(root->getLoc(), op.name, attribute)
                : nullptr;
  if (!constant)
    return decline("no constant " +
                   (wanted ? "of " + toText(wanted) + " " : "") + "can hold " +
                   toText(outcome));
  ops.push_back(constant);
  return true;
}

bool Draft::addResultTypes(const Replacement::Op &op, OperationState &state) {
  if (op.types == ResultTypes::SameAsRoot)
    for (OpResult result : root->getOpResults())
      state.types.push_back(result.getType());
  for (const Expression &type : op.resultTypes) {
    Evaluation outcome = type.evaluate(bindings);
    if (!state.types.emplace_back(toType(outcome)))
      return decline(type.explain(outcome, bindings));
  }
  if (op.types != ResultTypes::Inferred)
    return true;
  if (op.keepsOperandType && !state.operands.empty())
    return state.addTypes(state.operands.front().getType()), true;
  if (!llvm::errorToBool(inferResultTypes(state)))
    return true;
  std::string types = llvm::join(
      llvm::map_range(state.operands,
                      [](Value operand) { return toText(operand.getType()); }),
      ", ");
  return decline(llvm::formatv(
      "cannot infer the result types of '{0}' from ({1})", op.name, types));
}

bool Draft::create(const Replacement::Op &op) {
  OperationState state(root->getLoc(), op.name);
  lastIsPlain = true;
  for (Replacement::Source operand : op.operands)
    if (!addValue(operand, state.operands))
      return false;
  if (op.rest)
    state.addOperands(bindings.get<Operation>(op.rest->first)
                          ->getOperands()
                          .drop_front(op.rest->second));
  for (const auto &[name, value] : op.attributes) {
    Evaluation outcome = value.evaluate(bindings);
    Attribute attribute = toAttribute(outcome, root->getContext());
    if (!attribute)
      return decline(value.explain(outcome, bindings));
    state.addAttribute(name, attribute);
    lastIsPlain &= holdsFlags(attribute);
  }
  for (unsigned variable : op.regions) {
    IRMapping mapping;
    bindings.get<Region>(variable)->cloneInto(state.addRegion(), mapping);
  }
  if (op.hasImplicitBody && op.regions.empty())
    state.addRegion();
  if (!addResultTypes(op, state))
    return false;

  ops.push_back(Operation::create(state));
  // A property drops an attribute of the wrong class without a word.
  for (NamedAttribute given : state.attributes)
    if (!ops.back()->getAttr(given.getName()))
      return decline(llvm::formatv("'{0}' cannot have {1} as its '{2}'",
                                   op.name, toText(given.getValue()),
                                   given.getName()));
  return true;
}

bool Draft::verifyLast(const Replacement::Op &op) {
  Operation *built = ops.back();
  if (!lastIsPlain || built->getNumResults() != 1)
    return verifies(built);
  Type type = built->getResult(0).getType();
  // An `arith.constant` holds any number but those of signed or unsigned types.
  if (op.constant) {
    auto integer = dyn_cast<IntegerType>(elementTypeOf(type));
    return !integer || integer.isSignless() || verifies(built);
  }
  if (!op.acceptedTypes || op.rest ||
      llvm::any_of(built->getOperandTypes(),
                   [&](Type each) { return each != type; }))
    return verifies(built);

  const void *key = type.getAsOpaquePointer();
  auto &known =
      (*op.acceptedTypes)[llvm::hash_value(key) % op.acceptedTypes->size()];
  if (known.load(std::memory_order_relaxed) == key)
    return true;
  if (!verifies(built))
    return false;
  known.store(key, std::memory_order_relaxed);
  return true;
}

bool Draft::build() {
  for (const Replacement::Op &op : replacement.ops) {
    if (!(op.constant ? createConstant(op) : create(op)))
      return false;
    Operation *built = ops.back();
    if (op.hasImplicitBody && op.regions.empty() &&
        failed(buildImplicitBody(built)))
      return false;
    if (Block *block = root->getBlock(); inPlace)
      block->getOperations().insert(op.isTerminator && root == &block->back()
                                        ? block->end()
                                        : root->getIterator(),
                                    built);
    // In a conversion, the op around a terminator may be half way changed.
    if (!(op.isTerminator && replacement.mayChangeTypes) && !verifyLast(op))
      return false;
  }

  if (!replacement.results)
    llvm::append_range(results, ops.back()->getResults());
  else
    for (Replacement::Source result : *replacement.results)
      if (!addValue(result, results))
        return false;
  if (results.size() != root->getNumResults())
    return decline(llvm::formatv("it gives {0} values for the {1} results",
                                 results.size(), root->getNumResults()));
  // Only an op in a graph region can be its own operand.
  if (llvm::any_of(results, [&](Value v) { return v.getDefiningOp() == root; }))
    return decline("it would replace the root with itself");
  return true;
}

/// Whether the two types describe the same data, one with more of its sizes.
static bool differInKnownSizes(Type a, Type b) {
  return ((isa<TensorType>(a) && isa<TensorType>(b)) ||
          (isa<BaseMemRefType>(a) && isa<BaseMemRefType>(b))) &&
         getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
         succeeded(verifyCompatibleShape(a, b));
}

bool Draft::fitsTheUses(Verifier &verifier) {
  for (auto [old, value] : llvm::zip_equal(root->getResults(), results)) {
    Type type = old.getType();
    if (type == value.getType())
      continue;
    bool fits = differInKnownSizes(type, value.getType());
    if (fits) {
      old.setType(value.getType());
      fits = !verifier.check(root->getLoc(), [users = old.getUsers()] {
        return llvm::all_of(users, [](Operation *user) {
          return verifies(user) && (!user->hasTrait<OpTrait::IsTerminator>() ||
                                    verifies(user->getParentOp()));
        });
      });
      old.setType(type);
    }
    if (!fits)
      return decline(llvm::formatv("it would replace {0} with {1}", type,
                                   value.getType()));
  }
  return true;
}

static void announceContents(Operation *op, OpBuilder::Listener &listener) {
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      listener.notifyBlockInserted(&block, nullptr, {});
      for (Operation &nested : block) {
        listener.notifyOperationInserted(&nested, {});
        announceContents(&nested, listener);
      }
    }
}

void Draft::commit(PatternRewriter &rewriter) {
  if (inPlace)
    for (Operation *op : ops)
      op->remove();
  for (Operation *op : ops) {
    rewriter.insert(op);
    if (OpBuilder::Listener *listener = rewriter.getListener())
      announceContents(op, *listener);
  }
  ops.clear();
  rewriter.replaceOp(root, results);
}

LogicalResult Replacement::apply(const Bindings &bindings,
                                 PatternRewriter &rewriter,
                                 Verifier &verifier) const {
  std::string reason;
  {
    Draft draft(*this, bindings);
    std::optional<Complaint> complaint =
        verifier.check(bindings.root->getLoc(), [&] { return draft.build(); });
    if (!complaint && (mayChangeTypes || draft.fitsTheUses(verifier))) {
      if (!isRehearsal)
        draft.commit(rewriter);
      return success();
    }
    reason = draft.reason.empty() ? complaint->message : draft.reason;
  }
  return rewriter.notifyMatchFailure(bindings.root,
                                     "it cannot be built here: " + reason);
}
