//===- CallInterfaces.cpp - Functions, calls and symbol users -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/OpTraits.h"
#include "engine/support/Text.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace lathe;

/// Without `exact`, only the number of types must agree.
static LogicalResult verifyTypes(Operation *op, StringRef noun,
                                 ValueRange values, StringRef other,
                                 TypeRange expected, bool exact) {
  TypeRange actual = values.getTypes();
  if (exact ? actual == expected : actual.size() == expected.size())
    return success();
  return op->emitOpError("has the ")
         << noun << " types (" << actual << "), but " << other << " ("
         << expected << ")";
}

namespace {
struct CallingOp : DefinedOp<CallingOp, ArgAndResultAttrsOpInterface::Trait,
                             CallableOpInterface::Trait, CallOpInterface::Trait,
                             SymbolUserOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  ArrayAttr getArgAttrsAttr() {
    return (*this)->getAttrOfType<ArrayAttr>("arg_attrs");
  }
  ArrayAttr getResAttrsAttr() {
    return (*this)->getAttrOfType<ArrayAttr>("res_attrs");
  }
  void setArgAttrsAttr(ArrayAttr attrs) { setProperty("arg_attrs", attrs); }
  void setResAttrsAttr(ArrayAttr attrs) { setProperty("res_attrs", attrs); }
  Attribute removeArgAttrsAttr() { return (*this)->removeAttr("arg_attrs"); }
  Attribute removeResAttrsAttr() { return (*this)->removeAttr("res_attrs"); }

  /// `value` may be null.
  void setProperty(StringRef name, Attribute value) {
    (*this)->setInherentAttr(StringAttr::get(getContext(), name), value);
  }

  /// MLIR asks about unverified ops too, which then take and return nothing.
  FunctionType getFunctionType() {
    const OpDefinition &definition = getDefinition();
    for (Type type :
         definition.getTypes(*this, definition.fieldsFor("signature").front()))
      if (auto function = dyn_cast_if_present<FunctionType>(type))
        return function;
    return FunctionType::get(getContext(), {}, {});
  }
  ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
  ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
  Region *getCallableRegion() {
    Region *body = getDefinition().regionFor(*this, "callable");
    return body && !body->empty() ? body : nullptr;
  }

  FieldRef getCalleeField() {
    return getDefinition().fieldsFor("callee").front();
  }
  CallInterfaceCallable getCallableForCallee() {
    FieldRef callee = getCalleeField();
    if (callee.kind == FieldKind::Attribute)
      return (*this)->getAttrOfType<SymbolRefAttr>(
          getDefinition()[callee].name);
    MutableOperandRange operands = operandsFor("callee");
    return operands.empty() ? Value() : operands[0].get();
  }
  void setCalleeFromCallable(CallInterfaceCallable callee) {
    if (auto value = dyn_cast<Value>(callee))
      return operandsFor("callee").assign(value);
    (*this)->setAttr(getDefinition()[getCalleeField()].name,
                     cast<SymbolRefAttr>(callee));
  }
  MutableOperandRange getArgOperandsMutable() {
    return operandsFor("arguments");
  }
  OperandRange getArgOperands() { return getArgOperandsMutable(); }

  LogicalResult verifySignature(TypeRange inputs, TypeRange results) {
    Operation *op = getOperation();
    bool exact = getDefinition().hasTrait("ExactCallTypes");
    return success(
        succeeded(verifyTypes(op, "argument", getArgOperands(),
                              "its callee takes", inputs, exact)) &&
        succeeded(verifyTypes(op, "result", op->getResults(),
                              "its callee returns", results, exact)));
  }

  LogicalResult verifyReference(FieldRef ref, Attribute attr,
                                SymbolTableCollection &tables) {
    if (auto array = dyn_cast_if_present<ArrayAttr>(attr))
      return success(llvm::all_of(array, [&](Attribute element) {
        return succeeded(verifyReference(ref, element, tables));
      }));
    auto symbol = dyn_cast_if_present<SymbolRefAttr>(attr);
    if (!symbol)
      return success();
    const OpDefinition &definition = getDefinition();
    Operation *target = tables.lookupNearestSymbolFrom(*this, symbol);
    if (!target)
      return emitOpError("refers to ") << symbol << ", which is not defined";
    ArrayRef<StringAttr> kinds = definition[ref].referents;
    if (!kinds.empty() &&
        !llvm::is_contained(kinds, target->getName().getIdentifier()))
      return emitOpError("expects ") << symbol << " to be " << either(kinds)
                                     << ", but it is " << describe(target);
    if (!llvm::is_contained(definition.fieldsFor("callee"), ref))
      return success();
    auto callable = dyn_cast<CallableOpInterface>(target);
    if (!callable)
      return emitOpError("cannot call ")
             << symbol << ", which is " << describe(target);
    return verifySignature(callable.getArgumentTypes(),
                           callable.getResultTypes());
  }

  LogicalResult verifySymbolUses(SymbolTableCollection &tables) {
    Operation *op = getOperation();
    const OpDefinition &definition = getDefinition();
    for (FieldRef ref : definition.fieldsFor("symbols"))
      if (failed(verifyReference(ref, propertiesOf(op)[ref.index], tables)))
        return failure();

    auto lookup = [&](const Datum &arguments) -> Datum {
      return tables.lookupNearestSymbolFrom(
          op, cast<SymbolRefAttr>(arguments[0].as<Attribute>()));
    };
    return definition.origin->verify("verify_symbol_uses", op, {op}, lookup);
  }
};

struct FunctionOp : DefinedOp<FunctionOp, FunctionOpInterface::Trait> {
  using DefinedOp::DefinedOp;

  FunctionType getFunctionType() {
    return CallingOp(getOperation()).getFunctionType();
  }
  ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
  void setFunctionTypeAttr(TypeAttr type) {
    (*this)->setAttr("function_type", type);
  }
};
} // namespace

static LogicalResult verifyIndirectCall(Operation *op) {
  CallingOp call(op);
  auto callee = dyn_cast_if_present<Value>(call.getCallableForCallee());
  auto type = callee ? dyn_cast<FunctionType>(callee.getType()) : nullptr;
  return type ? call.verifySignature(type.getInputs(), type.getResults())
              : success();
}

static LogicalResult verifyCallable(Operation *op) {
  CallingOp callable(op);
  Region *body = callable.getCallableRegion();
  if (!body || isa<FunctionOpInterface>(op))
    return success();
  return verifyTypes(op, "entry block argument", body->getArguments(),
                     "its signature takes", callable.getArgumentTypes(),
                     /*exact=*/true);
}

static LogicalResult verifyFunction(Operation *op) {
  return function_interface_impl::verifyTrait(cast<FunctionOpInterface>(op));
}

static LogicalResult verifyReturn(Operation *op) {
  auto callable = dyn_cast_if_present<CallableOpInterface>(op->getParentOp());
  if (!callable || callable.getCallableRegion() != op->getParentRegion())
    return success();
  const OpDefinition *definition = lookupDefinition(callable->getName());
  return verifyTypes(op, "operand", op->getOperands(), "its function returns",
                     callable.getResultTypes(),
                     !definition || definition->hasTrait("ExactReturnTypes"));
}

std::vector<NativeTrait> lathe::getCallInterfaces() {
  return {
      NativeTrait::of<ArgAndResultAttrsOpInterface, CallingOp>(),
      NativeTrait::of<CallableOpInterface, CallingOp>(verifyCallable),
      NativeTrait::of<CallOpInterface, CallingOp>(verifyIndirectCall),
      NativeTrait::of<FunctionOpInterface, FunctionOp>(verifyFunction),
      {"ReturnLike", TypeID::get<OpTrait::ReturnLike>(), nullptr, verifyReturn},
      NativeTrait::of<SymbolUserOpInterface, CallingOp>(),
  };
}
