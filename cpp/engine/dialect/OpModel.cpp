//===- OpModel.cpp - Registered ops that no C++ class defines -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpModel.h"

#include "engine/dialect/DefinedDialect.h"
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
  return {storage.as<Attribute *>() + 1, definition.attributes().size()};
}

static auto namesOf(const OpDefinition &definition) {
  return llvm::map_range(definition.attributes(), std::mem_fn(&Field::name));
}

static void setProperty(const OpDefinition &definition,
                        OpaqueProperties storage, StringAttr name,
                        Attribute value) {
  for (auto [field, slot] :
       llvm::zip(definition.attributes(), slotsOf(definition, storage)))
    if (field.name == name)
      slot = value;
}

void lathe::copyProperties(const OpDefinition &definition,
                           OpaqueProperties storage, NamedAttrList &attrs) {
  for (auto [field, value] :
       llvm::zip(definition.attributes(), slotsOf(definition, storage)))
    if (value)
      attrs.set(field.name, value);
}

LogicalResult
lathe::checkProperties(const OpDefinition &definition, Attribute attr,
                       function_ref<InFlightDiagnostic()> emitError) {
  auto dictionary = dyn_cast<DictionaryAttr>(attr);
  if (!dictionary)
    return emitError() << "expected a dictionary of properties";
  for (NamedAttribute entry : dictionary)
    if (!llvm::is_contained(namesOf(definition), entry.getName()))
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

/// Returns all that the verifiers of `op` depend on. If they only compare the
/// sizes of tensors, each size is numbered by where it first appears.
static SmallVector<intptr_t, 32> getSignature(Operation *op) {
  bool compares = definitionOf(op).hasTrait("ShapePolymorphic");
  SmallVector<intptr_t, 32> key = {op->getNumOperands()};
  auto add = [&](auto x) { key.push_back(intptr_t(x.getAsOpaquePointer())); };
  llvm::for_each(propertiesOf(op), add);
  SmallVector<int64_t, 16> sizes = {1, ShapedType::kDynamic};
  for (FieldKind kind : {FieldKind::Operand, FieldKind::Result}) {
    for (Value value : valuesOf(op, kind)) {
      auto tensor = dyn_cast<RankedTensorType>(value.getType());
      if (!tensor || !compares) {
        add(value.getType());
        continue;
      }
      key.push_back(tensor.getRank());
      add(tensor.getElementType());
      add(tensor.getEncoding());
      for (int64_t size : tensor.getShape()) {
        key.push_back(llvm::find(sizes, size) - sizes.begin());
        if (key.back() == intptr_t(sizes.size()))
          sizes.push_back(size);
      }
    }
  }
  return key;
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
    size_t count = definition.attributes().size();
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
    for (auto [field, value] :
         llvm::zip(definition.attributes(), propertiesOf(op)))
      if (field.name.getValue() == name)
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

/// `DynamicOpDefinition` would not do, since it can have no traits.
class OpModel final : SelfOwningTypeID, public PropertiesModel {
public:
  OpModel(Dialect &dialect, OpDefinition source)
      : PropertiesModel(dialect, SelfOwningTypeID::getTypeID(),
                        std::move(source)) {
    for (const NativeTrait &trait : getNativeTraits())
      if (definition.hasTrait(trait.name))
        traits.push_back(trait);
    for (const NativeTrait &trait : traits)
      if (trait.addModel)
        trait.addModel(interfaceMap, definition);
  }

  bool hasTrait(TypeID id) override {
    return llvm::any_of(
        traits, [&](const NativeTrait &trait) { return trait.id == id; });
  }

  LogicalResult verifyInvariants(Operation *op) override {
    if (failed(verifyFields(op)))
      return failure();
    for (const NativeTrait &trait : traits)
      if (trait.verify && failed(trait.verify(op)))
        return failure();
    if (!hasVerifier)
      return success();
    SmallVector<intptr_t, 32> key;
    if (verifiesSignature)
      key = getSignature(op);
    StringRef signature(reinterpret_cast<char *>(key.data()),
                        key.size_in_bytes());
    if (validSignatures.contains(signature))
      return success();
    if (failed(origin.verify("verify_invariants", op, {op})) ||
        failed(origin.verify("verify_types", op, signatureOf(op))))
      return failure();
    if (verifiesSignature && !Origin::isVerifying)
      validSignatures.insert(signature);
    return success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    for (const NativeTrait &trait : traits)
      if (trait.verifyRegions && failed(trait.verifyRegions(op)))
        return failure();
    return origin.verify("verify_regions", op, {op});
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> operands,
                         SmallVectorImpl<OpFoldResult> &results) override {
    if (definition.constantValue) {
      // MLIR asserts that a constant folds, even a malformed one.
      Attribute value = propertiesOf(op)[definition.constantValue->index];
      results.push_back(value ? value : UnitAttr::get(op->getContext()));
      return success();
    }
    if (hasFolder) {
      // The drivers revisit an op that was folded in place, so to take the
      // folder's word for it could make them loop.
      OperationFingerPrint before(op, /*includeNested=*/false);
      Datum folded = origin.ask("fold", op, {op, operands});
      for (const Datum &item : folded.items()) {
        auto attr = item.as<Attribute>();
        results.push_back(attr ? OpFoldResult(attr) : item.as<Value>());
      }
      if (!folded.items().empty() ||
          before != OperationFingerPrint(op, /*includeNested=*/false))
        return success();
    }
    for (const NativeTrait &trait : traits)
      if (trait.fold && succeeded(trait.fold(op, operands, results)))
        return success();
    return failure();
  }

  void getCanonicalizationPatterns(RewritePatternSet &patterns,
                                   MLIRContext *) override {
    origin.addPatterns("get_canonicalization_patterns", NameLoc::get(name), {},
                       patterns);
  }

  void populateDefaultAttrs(const OperationName &,
                            NamedAttrList &attrs) override {
    for (const Field &field : definition.attributes())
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
    printOp(op, printer, defaultDialect);
  }

private:
  std::vector<NativeTrait> traits;
  const Origin &origin = *definition.origin;
  const bool hasFolder = origin.has("fold");
  const bool hasVerifier =
      origin.has("verify_invariants") || origin.has("verify_types");
  const bool verifiesSignature = definition.hasTrait("VerifiedBySignature");
  /// What the hooks have accepted. A context with hooks has only one thread.
  llvm::StringSet<> validSignatures;
};
} // namespace

void DefinedDialect::add(OpDefinition definition) {
  auto model = std::make_unique<OpModel>(*this, std::move(definition));
  const OpDefinition &added = model->definition;
  if (added.constantValue)
    constantOps.push_back(&added);
  formerModels.push_back(keepFormerModel({added.name, getContext()}, [&] {
    RegisteredOperationName::insert(
        std::move(model), llvm::to_vector_of<StringRef>(namesOf(added)));
  }));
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

ArrayRef<Attribute> lathe::propertiesOf(Operation *op) {
  return slotsOf(definitionOf(op), op->getPropertiesStorage());
}
