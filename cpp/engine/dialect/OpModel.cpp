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
#include "engine/dialect/Properties.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace lathe;

/// Everything about `op` that a folder may change in place.
static SmallVector<const void *> snapshot(Operation *op) {
  SmallVector<const void *> state = {
      op->getAttrDictionary().getAsOpaquePointer()};
  for (Value operand : op->getOperands())
    state.push_back(operand.getAsOpaquePointer());
  for (Type type : op->getResultTypes())
    state.push_back(type.getAsOpaquePointer());
  return state;
}

/// Returns one entry for each result, or none if the hook declines or breaks.
static SmallVector<OpFoldResult> askFolder(const Origin &origin, Operation *op,
                                           ArrayRef<Attribute> operands) {
  SmallVector<OpFoldResult> folded;
  auto accept = [&](const Datum &answer) -> llvm::Error {
    if (answer.isNone())
      return llvm::Error::success();
    for (const Datum &item : answer.items()) {
      auto attr = item.as<Attribute>();
      folded.push_back(attr ? OpFoldResult(attr) : item.as<Value>());
    }
    return cast<DefinedDialect>(op->getDialect())->checkFolded(op, folded);
  };
  if (failed(origin.call("fold", op, {{op}, Datum::listOf(operands)}, accept)))
    folded.clear();
  return folded;
}

namespace {
class OpModel final : SelfOwningTypeID, public PropertiesModel {
public:
  OpModel(Dialect &dialect, OpDefinition source)
      : PropertiesModel(dialect, SelfOwningTypeID::getTypeID(),
                        std::move(source)),
        traits(getNativeTraits(definition)), origin(*definition.origin),
        hasFolder(origin.has("fold")),
        infersResults(origin.has("infer_return_types")) {
    for (const NativeTrait &trait : traits)
      if (trait.addModel)
        trait.addModel(interfaceMap, definition);
  }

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
    if (failed(origin.verify("verify_invariants", op)))
      return failure();
    return infersResults ? verifyInferredTypes(definition, op) : success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    for (const NativeTrait &trait : traits)
      if (trait.verifyRegions && failed(trait.verifyRegions(op)))
        return failure();
    return origin.verify("verify_regions", op);
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> operands,
                         SmallVectorImpl<OpFoldResult> &results) override {
    if (definition.constantValue) {
      // MLIR asserts that a constant folds, even a malformed one.
      Attribute value = op->getAttr(definition.constantValue);
      results.push_back(value ? value : UnitAttr::get(op->getContext()));
      return success();
    }
    if (hasFolder) {
      // The drivers revisit an op that was folded in place, so to take the
      // folder's word for it could make them loop.
      SmallVector<const void *> before = snapshot(op);
      SmallVector<OpFoldResult> folded = askFolder(origin, op, operands);
      results.append(folded);
      if (!folded.empty() || snapshot(op) != before)
        return success();
    }
    for (const NativeTrait &trait : traits)
      if (trait.fold && succeeded(trait.fold(op, operands, results)))
        return success();
    return failure();
  }

  void getCanonicalizationPatterns(RewritePatternSet &patterns,
                                   MLIRContext *) override {
    if (origin.has("get_canonicalization_patterns"))
      origin.addPatterns(NameLoc::get(name), patterns);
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

  void printAssembly(Operation *op, OpAsmPrinter &printer,
                     StringRef defaultDialect) override {
    printOp(definition, op, printer, defaultDialect);
  }

private:
  const std::vector<NativeTrait> traits;
  const Origin &origin;
  const bool hasFolder, infersResults;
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
  auto attrNames = llvm::to_vector_of<StringRef>(registered.inherentNames);

  cast<DefinedDialect>(dialect).keepAlive(
      FormerName(registered.name, dialect.getContext()).outlive([&] {
        RegisteredOperationName::insert(std::move(model), attrNames);
      }));
  return registered;
}

static const OpDefinition &getDefinition(OperationName name) {
  auto *model = static_cast<OperationName::Impl *>(name.getAsOpaquePointer());
  return static_cast<OpModel *>(model)->definition;
}

const OpDefinition *lathe::lookupDefinition(OperationName name) {
  if (!name.isRegistered() || !isa<DefinedDialect>(name.getDialect()))
    return nullptr;
  return &getDefinition(name);
}

const OpDefinition &lathe::definitionOf(Operation *op) {
  return getDefinition(op->getName());
}
