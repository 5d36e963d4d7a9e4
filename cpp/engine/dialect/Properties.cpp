//===- Properties.cpp - Where a defined op keeps its attributes -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The storage starts with its own address, which tells it from the zeroed
// buffers that the C API passes for inference. If the attributes are
// properties, a slot for each follows. If they are not, the storage is there
// only because MLIR's parser hands `<{...}>` to it and not to the op.

#include "engine/dialect/Properties.h"

#include "engine/dialect/DefinedOp.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;
using namespace lathe;

static MutableArrayRef<Attribute> slotsOf(const OpDefinition &definition,
                                          OpaqueProperties storage) {
  if (!definition.usesProperties || !storage)
    return {};
  return {storage.as<Attribute *>() + 1, definition.inherentNames.size()};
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

PropertiesModel::PropertiesModel(Dialect &dialect, TypeID id,
                                 OpDefinition source)
    : Impl(source.name, &dialect, id, {}), definition(std::move(source)) {
  addBlankModel<BytecodeOpInterface>(interfaceMap) = {readProperties,
                                                      writeProperties};
}

int PropertiesModel::getOpPropertyByteSize() {
  size_t count = definition.inherentNames.size();
  if (!count)
    return 0;
  return sizeof(void *) * (definition.usesProperties ? 1 + count : 1);
}

void PropertiesModel::initProperties(OperationName, OpaqueProperties storage,
                                     OpaqueProperties init) {
  if (!storage)
    return;
  *storage.as<void **>() = storage.as<void *>();
  llvm::fill(slotsOf(definition, storage), Attribute());
  copyProperties(storage, init);
}

std::optional<Attribute> PropertiesModel::getInherentAttr(Operation *op,
                                                          StringRef name) {
  for (auto [known, value] :
       llvm::zip(definition.inherentNames,
                 slotsOf(definition, op->getPropertiesStorage())))
    if (known.getValue() == name)
      return value;
  return std::nullopt;
}

void PropertiesModel::setInherentAttr(Operation *op, StringAttr name,
                                      Attribute value) {
  if (!definition.usesProperties)
    return op->setDiscardableAttr(name, value);
  for (auto [known, slot] :
       llvm::zip(definition.inherentNames,
                 slotsOf(definition, op->getPropertiesStorage())))
    if (known == name)
      slot = value;
}

void PropertiesModel::populateInherentAttrs(Operation *op,
                                            NamedAttrList &attrs) {
  lathe::copyProperties(definition, op->getPropertiesStorage(), attrs);
}

Attribute PropertiesModel::getPropertiesAsAttr(Operation *op) {
  NamedAttrList attrs;
  populateInherentAttrs(op, attrs);
  return attrs.empty() ? Attribute() : attrs.getDictionary(op->getContext());
}

/// All defined ops have their storage at one distance from themselves, since
/// none has the trait `ZeroOperands`.
static Operation *ownerOf(OperationName name, OpaqueProperties storage) {
  static const ptrdiff_t distance = [&] {
    OwningOpRef<Operation *> sample = Operation::create(
        OperationState(UnknownLoc::get(name.getContext()), name));
    return sample.get()->getPropertiesStorage().as<char *>() -
           reinterpret_cast<char *>(sample.get());
  }();
  return reinterpret_cast<Operation *>(storage.as<char *>() - distance);
}

LogicalResult PropertiesModel::setPropertiesFromAttr(
    OperationName name, OpaqueProperties storage, Attribute attr,
    function_ref<InFlightDiagnostic()> emitError) {
  // Inference is given the attributes as well.
  if (storage && *storage.as<void **>() != storage.as<void *>())
    return success();
  if (failed(checkProperties(definition, attr, emitError)))
    return failure();
  for (NamedAttribute entry : cast<DictionaryAttr>(attr))
    ownerOf(name, storage)->setAttr(entry.getName(), entry.getValue());
  return success();
}

void PropertiesModel::copyProperties(OpaqueProperties to,
                                     OpaqueProperties from) {
  llvm::copy(slotsOf(definition, from), slotsOf(definition, to).begin());
}

bool PropertiesModel::compareProperties(OpaqueProperties lhs,
                                        OpaqueProperties rhs) {
  return slotsOf(definition, lhs) == slotsOf(definition, rhs);
}

llvm::hash_code PropertiesModel::hashProperties(OpaqueProperties storage) {
  return llvm::hash_combine_range(slotsOf(definition, storage));
}
