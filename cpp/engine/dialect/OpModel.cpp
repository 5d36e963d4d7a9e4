//===- OpModel.cpp - Registered ops that no C++ class defines -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpModel.h"

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/Format.h"
#include "engine/dialect/OpTraits.h"
#include "engine/dialect/OpVerifier.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

/// Printing IR verifies it, so a hook that prints would otherwise call itself.
static thread_local bool inVerifierHook = false;

static LogicalResult
runVerifierHook(const std::function<Verdict(Operation *)> &hook,
                Operation *op) {
  if (!hook || inVerifierHook)
    return success();
  llvm::SaveAndRestore guard(inVerifierHook, true);
  Verdict verdict = hook(op);
  if (failed(verdict))
    return failure();
  return verdict->empty() ? success() : op->emitOpError(*verdict);
}

/// Everything about `op` that a folder may change in place.
static SmallVector<const void *> snapshot(Operation *op) {
  SmallVector<const void *> state = {
      op->getRawDictionaryAttrs().getAsOpaquePointer()};
  for (Value operand : op->getOperands())
    state.push_back(operand.getAsOpaquePointer());
  for (Type type : op->getResultTypes())
    state.push_back(type.getAsOpaquePointer());
  return state;
}

namespace {
class OpModel final : SelfOwningTypeID, public OperationName::Impl {
public:
  OpModel(Dialect &dialect, OpDefinition source)
      : Impl(source.name, &dialect, SelfOwningTypeID::getTypeID(),
             getInterfaces(source)),
        definition(std::move(source)), traits(getNativeTraits(definition)) {}

  bool hasTrait(TypeID id) override {
    return llvm::any_of(
        traits, [&](const NativeTrait &trait) { return trait.id == id; });
  }

  LogicalResult verifyInvariants(Operation *op) override {
    if (failed(verifyFields(definition, op)))
      return failure();
    for (const NativeTrait &trait : traits)
      if (trait.verify && failed(trait.verify(op)))
        return failure();
    if (failed(runVerifierHook(definition.verify, op)))
      return failure();
    return definition.inferReturnTypes ? verifyInferredTypes(definition, op)
                                       : success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    for (const NativeTrait &trait : traits)
      if (trait.verifyRegions && failed(trait.verifyRegions(op)))
        return failure();
    return runVerifierHook(definition.verifyRegions, op);
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> operands,
                         SmallVectorImpl<OpFoldResult> &results) override {
    if (definition.constantValue) {
      // MLIR asserts that a constant folds, even a malformed one.
      Attribute value = op->getAttr(definition.constantValue);
      results.push_back(value ? value : UnitAttr::get(op->getContext()));
      return success();
    }
    if (definition.fold) {
      // The drivers revisit an op that was folded in place, so to take the
      // folder's word for it could make them loop.
      SmallVector<const void *> before = snapshot(op);
      SmallVector<OpFoldResult> folded = definition.fold(op, operands);
      results.append(folded);
      if (!folded.empty() || snapshot(op) != before)
        return success();
    }
    if (hasTrait(TypeID::get<OpTrait::IsCommutative>()))
      return OpTrait::impl::foldCommutative(op, operands, results);
    return failure();
  }

  void getCanonicalizationPatterns(RewritePatternSet &patterns,
                                   MLIRContext *) override {
    if (definition.getCanonicalizationPatterns)
      definition.getCanonicalizationPatterns(patterns);
  }

  void populateDefaultAttrs(const OperationName &,
                            NamedAttrList &attrs) override {
    for (const Field &field : definition.fields(FieldKind::Attribute))
      if (field.defaultValue && !attrs.get(field.name))
        attrs.append(field.name, field.defaultValue);
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [this](OpAsmParser &parser, OperationState &state) {
      return parseOp(definition, parser, state);
    };
  }

  void printAssembly(Operation *op, OpAsmPrinter &printer, StringRef) override {
    printOp(definition, op, printer);
  }

  // The op has no properties: all its attributes are in its dictionary.
  std::optional<Attribute> getInherentAttr(Operation *op,
                                           StringRef name) override {
    return op->getDiscardableAttr(name);
  }
  void setInherentAttr(Operation *op, StringAttr name,
                       Attribute value) override {
    op->setDiscardableAttr(name, value);
  }
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  LogicalResult
  verifyInherentAttrs(OperationName, NamedAttrList &,
                      function_ref<InFlightDiagnostic()>) override {
    return success();
  }
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties,
                      OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  LogicalResult
  setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                        function_ref<InFlightDiagnostic()> emitError) override {
    return emitError() << "this op has no properties: write its attributes as "
                          "{...}, not <{...}>";
  }
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override {
    return true;
  }
  llvm::hash_code hashProperties(OpaqueProperties) override { return {}; }

  const OpDefinition definition;

private:
  const std::vector<NativeTrait> traits;
};

/// Registering an op deletes the model that its name had while unregistered,
/// although ops that were made before still point at it. This keeps that model
/// alive, so that they fail to verify instead of reading freed memory.
struct FormerName : OperationName {
  FormerName(StringRef name, MLIRContext *context)
      : OperationName(name, context) {}

  struct KeepsStorage : UnregisteredOpModel {
    using UnregisteredOpModel::UnregisteredOpModel;
    static void operator delete(void *) {}
  };

  std::unique_ptr<Impl> outlive(function_ref<void()> registration) {
    Impl *storage = getImpl();
    StringAttr name = storage->getName();
    Dialect *dialect = name.getReferencedDialect();
    storage->~Impl();
    ::new (storage) KeepsStorage(name, dialect, TypeID::get<void>(), {});
    registration();
    return std::unique_ptr<Impl>(::new (storage) UnregisteredOpModel(
        name, dialect, TypeID::get<void>(), {}));
  }
};
} // namespace

const OpDefinition &lathe::registerOp(Dialect &dialect,
                                      OpDefinition definition) {
  auto model = std::make_unique<OpModel>(dialect, std::move(definition));
  const OpDefinition &registered = model->definition;
  SmallVector<StringRef> attrNames;
  for (const Field &field : registered.fields(FieldKind::Attribute))
    attrNames.push_back(field.name.getValue());

  cast<DefinedDialect>(dialect).keepAlive(
      FormerName(registered.name, dialect.getContext()).outlive([&] {
        RegisteredOperationName::insert(std::move(model), attrNames);
      }));
  return registered;
}

const OpDefinition *lathe::lookupDefinition(OperationName name) {
  if (!name.isRegistered() || !isa<DefinedDialect>(name.getDialect()))
    return nullptr;
  auto *model = static_cast<OperationName::Impl *>(name.getAsOpaquePointer());
  return &static_cast<OpModel *>(model)->definition;
}
