//===- OpModel.cpp - Registered ops that no C++ class defines -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpModel.h"

#include "engine/dialect/DefinedDialect.h"
#include "engine/dialect/DefinedOp.h"
#include "engine/dialect/Format.h"
#include "engine/dialect/OpTraits.h"
#include "interpose/Interpose.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace lathe;

/// The storage has a slot for each inherent attribute, after one with the op's
/// name. That tells it from the zeroed buffers that the C API uses to infer.
static MutableArrayRef<Attribute> slotsOf(const OpDefinition &definition,
                                          OpaqueProperties storage) {
  if (!storage)
    return {};
  return {storage.as<Attribute *>() + 1, definition.inherentNames.size()};
}

static void setProperty(const OpDefinition &definition,
                        OpaqueProperties storage, StringAttr name,
                        Attribute value) {
  for (auto [known, slot] :
       llvm::zip(definition.inherentNames, slotsOf(definition, storage)))
    if (known == name)
      slot = value;
}

void lathe::copyProperties(const OpDefinition &definition,
                           OpaqueProperties storage, NamedAttrList &attrs) {
  for (auto [name, value] :
       llvm::zip(definition.inherentNames, slotsOf(definition, storage)))
    if (value)
      attrs.set(name, value);
}

LogicalResult
lathe::checkProperties(const OpDefinition &definition, Attribute attr,
                       function_ref<InFlightDiagnostic()> emitError) {
  auto dictionary = dyn_cast<DictionaryAttr>(attr);
  if (!dictionary)
    return emitError() << "expected a dictionary of properties";
  for (NamedAttribute entry : dictionary)
    if (!llvm::is_contained(definition.inherentNames, entry.getName()))
      return emitError() << "the op has no attribute '"
                         << entry.getName().getValue()
                         << "': give it that field, or write it in {...}";
  return success();
}

// One dictionary is also how MLIR encodes the properties of unregistered ops,
// so tools that lack the dialect can read and write them.
static LogicalResult readProperties(DialectBytecodeReader &reader,
                                    OperationState &state) {
  DictionaryAttr properties;
  if (failed(reader.readAttribute(properties)))
    return failure();
  for (NamedAttribute entry : properties)
    state.attributes.set(entry.getName(), entry.getValue());
  return success();
}

static void writeProperties(const BytecodeOpInterface::Concept *, Operation *op,
                            DialectBytecodeWriter &writer) {
  Attribute properties = op->getPropertiesAsAttribute();
  writer.writeAttribute(properties ? properties
                                   : DictionaryAttr::get(op->getContext()));
}

namespace {
/// The part of an op's model that deals with its inherent attributes, which are
/// properties. MLIR moves those that are written in `{...}` there too.
class PropertiesModel : public OperationName::Impl {
public:
  PropertiesModel(Dialect &dialect, TypeID id, OpDefinition source)
      : Impl(source.name, &dialect, id, {}), definition(std::move(source)) {
    addBlankModel<BytecodeOpInterface>(interfaceMap) = {readProperties,
                                                        writeProperties};
  }

  int getOpPropertyByteSize() final {
    size_t count = definition.inherentNames.size();
    return count ? sizeof(Attribute) * (1 + count) : 0;
  }

  void initProperties(OperationName, OpaqueProperties storage,
                      OpaqueProperties init) final {
    if (!storage)
      return;
    *storage.as<Attribute *>() = name;
    llvm::fill(slotsOf(definition, storage), Attribute());
    copyProperties(storage, init);
  }

  std::optional<Attribute> getInherentAttr(Operation *op,
                                           StringRef name) final {
    for (auto [known, value] :
         llvm::zip(definition.inherentNames,
                   slotsOf(definition, op->getPropertiesStorage())))
      if (known.getValue() == name)
        return value;
    return std::nullopt;
  }

  void setInherentAttr(Operation *op, StringAttr name, Attribute value) final {
    setProperty(definition, op->getPropertiesStorage(), name, value);
  }

  void populateInherentAttrs(Operation *op, NamedAttrList &attrs) final {
    lathe::copyProperties(definition, op->getPropertiesStorage(), attrs);
  }

  Attribute getPropertiesAsAttr(Operation *op) final {
    NamedAttrList attrs;
    populateInherentAttrs(op, attrs);
    return attrs.empty() ? Attribute() : attrs.getDictionary(op->getContext());
  }

  LogicalResult
  setPropertiesFromAttr(OperationName, OpaqueProperties storage, Attribute attr,
                        function_ref<InFlightDiagnostic()> emitError) final {
    // Inference is given the attributes as well.
    if (storage && !*storage.as<Attribute *>())
      return success();
    if (failed(checkProperties(definition, attr, emitError)))
      return failure();
    for (NamedAttribute entry : cast<DictionaryAttr>(attr))
      setProperty(definition, storage, entry.getName(), entry.getValue());
    return success();
  }

  void copyProperties(OpaqueProperties to, OpaqueProperties from) final {
    llvm::copy(slotsOf(definition, from), slotsOf(definition, to).begin());
  }

  bool compareProperties(OpaqueProperties lhs, OpaqueProperties rhs) final {
    return slotsOf(definition, lhs) == slotsOf(definition, rhs);
  }

  llvm::hash_code hashProperties(OpaqueProperties storage) final {
    return llvm::hash_combine_range(slotsOf(definition, storage));
  }

  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &,
                                    function_ref<InFlightDiagnostic()>) final {
    return success();
  }
  void deleteProperties(OpaqueProperties) final {}
  void populateDefaultProperties(OperationName, OpaqueProperties) final {}

  const OpDefinition definition;
};
} // namespace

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
        infersResults(origin.has("infer_return_types")),
        verifiesSignature(definition.hasTrait("VerifiedBySignature") &&
                          (infersResults || origin.has("verify_invariants"))) {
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
    std::pair<Type, Attribute> signature;
    if (verifiesSignature) {
      signature = {FunctionType::get(op->getContext(), op->getOperandTypes(),
                                     op->getResultTypes()),
                   op->getPropertiesAsAttribute()};
      if (validSignatures.contains(signature))
        return success();
    }
    if (failed(origin.verify("verify_invariants", op)) ||
        (infersResults && failed(verifyInferredTypes(definition, op))))
      return failure();
    if (verifiesSignature && !Origin::isVerifying)
      validSignatures.insert(signature);
    return success();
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
      origin.addPatterns("get_canonicalization_patterns", NameLoc::get(name),
                         {}, patterns);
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
  const bool hasFolder, infersResults, verifiesSignature;
  /// What the hooks have accepted. A context with hooks has only one thread.
  DenseSet<std::pair<Type, Attribute>> validSignatures;
};
} // namespace

const OpDefinition &lathe::registerOp(Dialect &dialect,
                                      OpDefinition definition) {
  auto model = std::make_unique<OpModel>(dialect, std::move(definition));
  const OpDefinition &registered = model->definition;
  auto attrNames = llvm::to_vector_of<StringRef>(registered.inherentNames);

  cast<DefinedDialect>(dialect).keepAlive(
      keepFormerModel({registered.name, dialect.getContext()}, [&] {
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
