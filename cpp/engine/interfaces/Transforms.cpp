//===- Transforms.cpp - Transform ops, and each as an action --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/interfaces/AskedOp.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/IR/Action.h"

using namespace mlir;
using namespace lathe;
using transform::TransformOpInterface;

namespace {
struct ApplyTransformAction : tracing::ActionImpl<ApplyTransformAction> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ApplyTransformAction)
  static constexpr StringLiteral tag = "apply-transform";
  using ActionImpl::ActionImpl;
};

/// Prints as the message of a silenceable failure. That of a definite one has
/// been emitted.
struct TransformFailureAction : tracing::ActionImpl<TransformFailureAction> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TransformFailureAction)
  static constexpr StringLiteral tag = "transform-failure";

  TransformFailureAction(ArrayRef<IRUnit> op, StringRef message)
      : ActionImpl(op), message(message) {}
  void print(raw_ostream &os) const override { os << message; }

  StringRef message;
};

/// Keeps the methods that `applyAnnounced` has taken the place of.
struct Announcer : DialectInterface::Base<Announcer> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Announcer)
  explicit Announcer(Dialect *dialect) : Base(dialect) {}

  DenseMap<OperationName, decltype(TransformOpInterface::Concept::apply)>
      methods;
};
} // namespace

static DiagnosedSilenceableFailure
runAsAction(Operation *op, function_ref<DiagnosedSilenceableFailure()> apply) {
  // That is also the outcome of an action that is skipped.
  auto outcome = DiagnosedSilenceableFailure::definiteFailure();
  IRUnit unit = op;
  op->getContext()->executeAction<ApplyTransformAction>(
      [&] { outcome = apply(); }, unit);
  if (!outcome.succeeded())
    op->getContext()->executeAction<TransformFailureAction>(
        [] {}, unit, outcome.getMessage());
  return outcome;
}

static DiagnosedSilenceableFailure
applyAnnounced(const TransformOpInterface::Concept *model, Operation *op,
               transform::TransformRewriter &rewriter,
               transform::TransformResults &results,
               transform::TransformState &state) {
  auto apply =
      op->getDialect()->getRegisteredInterface<Announcer>()->methods.at(
          op->getName());
  return runAsAction(
      op, [&] { return apply(model, op, rewriter, results, state); });
}

void lathe::announceTransforms(MLIRContext *context) {
  Dialect *dialect = context->getLoadedDialect("transform");
  if (!dialect)
    return;
  if (!dialect->getRegisteredInterface<Announcer>())
    dialect->addInterfaces<Announcer>();
  auto &methods = dialect->getRegisteredInterface<Announcer>()->methods;
  // `getRegisteredOperationsByDialect` finds none of them.
  for (RegisteredOperationName name : context->getRegisteredOperations()) {
    if (&name.getDialect() != dialect)
      continue;
    auto *model = name.getInterface<TransformOpInterface>();
    if (model && model->apply != applyAnnounced)
      methods[name] = std::exchange(model->apply, applyAnnounced);
  }
}

LogicalResult lathe::applyTransform(Operation *payload, Operation *entry) {
  return transform::applyTransforms(payload, cast<TransformOpInterface>(entry),
                                    {}, transform::TransformOptions(),
                                    /*enforceToplevelTransformOp=*/false);
}

Operation *lathe::getTransformLibrary(MLIRContext *context) {
  auto *dialect = context->getLoadedDialect<transform::TransformDialect>();
  return dialect ? dialect->getLibraryModule().getOperation() : nullptr;
}

/// What a handle stands for.
static std::string nounOf(Value handle) {
  using namespace transform;
  Type type = handle.getType();
  return isa<TransformHandleTypeInterface>(type)        ? "ops"
         : isa<TransformValueHandleTypeInterface>(type) ? "values"
         : isa<TransformParamTypeInterface>(type)       ? "params"
                                                        : "";
}

/// For each operand of `op`: the noun, and a list with what it stands for.
static Datum payloadOf(Operation *op, const transform::TransformState &state) {
  return llvm::map_to_vector(op->getOperands(), [&](Value handle) {
    SmallVector<SmallVector<transform::MappedValue>> mapped;
    if (!nounOf(handle).empty())
      transform::detail::prepareValueMappings(mapped, handle, state);
    return Datum::List{nounOf(handle), mapped};
  });
}

static transform::MappedValue toMappedValue(const Datum &datum) {
  if (auto *op = datum.as<Operation *>())
    return op;
  if (auto value = datum.as<Value>())
    return value;
  return datum.as<Attribute>();
}

namespace {
struct ScriptOp : AskedOp<ScriptOp, TransformOpInterface> {
  using AskedOp::AskedOp;

  DiagnosedSilenceableFailure apply(transform::TransformRewriter &rewriter,
                                    transform::TransformResults &results,
                                    transform::TransformState &state) {
    return runAsAction(*this, [&] {
      Operation *op = getOperation();
      Origin::Site site(state.getTopLevel());
      site.loc = op->getLoc();
      auto nouns = llvm::map_to_vector(op->getResults(), nounOf);
      // The payload of each result, and why the op does not apply, or None.
      Datum answer = origin().build("apply", site, rewriter,
                                    {op, payloadOf(op, state), nouns});
      if (answer.isNone())
        return DiagnosedSilenceableFailure::definiteFailure();
      for (auto [result, payload] :
           llvm::zip_equal(op->getResults(), answer[0].items()))
        results.setMappedValues(
            result, llvm::map_to_vector(payload.items(), toMappedValue));
      if (answer[1].isNone())
        return DiagnosedSilenceableFailure::success();
      return mlir::emitSilenceableFailure(op, answer[1].as<std::string>());
    });
  }

  bool allowsRepeatedHandleOperands() {
    return ask("allow_repeated_handle_operands").as<bool>();
  }
};

struct DescriptorOp
    : AskedOp<DescriptorOp, transform::PatternDescriptorOpInterface> {
  using AskedOp::AskedOp;

  void populatePatterns(RewritePatternSet &patterns) {
    origin().addPatterns("populate_patterns", getLoc(), {getOperation()},
                         patterns);
  }

  void populatePatternsWithState(RewritePatternSet &patterns,
                                 transform::TransformState &state) {
    origin().addPatterns("populate_patterns", getLoc(),
                         {getOperation(), payloadOf(*this, state)}, patterns);
  }
};
} // namespace

std::vector<Attachable> lathe::getTransformInterfaces() {
  return {DescriptorOp::row(), ScriptOp::row()};
}
