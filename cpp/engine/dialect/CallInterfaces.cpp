//===- CallInterfaces.cpp - Functions, calls and symbol users -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/dialect/DefinedOp.h"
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
  void setArgAttrsAttr(ArrayAttr attrs) { setOrRemove("arg_attrs", attrs); }
  void setResAttrsAttr(ArrayAttr attrs) { setOrRemove("res_attrs", attrs); }
  Attribute removeArgAttrsAttr() { return (*this)->removeAttr("arg_attrs"); }
  Attribute removeResAttrsAttr() { return (*this)->removeAttr("res_attrs"); }

  void setOrRemove(StringRef name, Attribute value) {
    if (value)
      (*this)->setAttr(name, value);
    else
      (*this)->removeAttr(name);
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

  /// Returns the op that `symbol` refers to, or null after an error.
  Operation *resolve(const Field &field, SymbolRefAttr symbol,
                     SymbolTableCollection &tables) {
    Operation *target = tables.lookupNearestSymbolFrom(*this, symbol);
    if (!target) {
      emitOpError("refers to ") << symbol << ", which is not defined";
      return nullptr;
    }
    ArrayRef<StringAttr> kinds =
        getDefinition().namesFor(("$" + field.name.getValue()).str());
    if (kinds.empty() ||
        llvm::is_contained(kinds, target->getName().getIdentifier()))
      return target;
    InFlightDiagnostic error = emitOpError("expects ");
    error << symbol << " to be ";
    llvm::interleave(
        kinds, [&](StringAttr name) { error << "'" << name.getValue() << "'"; },
        [&] { error << " or "; });
    error << ", but it is " << describe(target);
    return nullptr;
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
    Operation *target = resolve(definition[ref], symbol, tables);
    if (!target || !llvm::is_contained(definition.fieldsFor("callee"), ref))
      return success(target);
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
      if (failed(
              verifyReference(ref, op->getAttr(definition[ref].name), tables)))
        return failure();

    auto lookup = [&](ArrayRef<Datum> given) -> llvm::Expected<Datum> {
      auto symbol =
          dyn_cast_if_present<SymbolRefAttr>(given[0].as<Attribute>());
      if (!symbol)
        return misuse("lookup() takes a symbol's name or a reference to it");
      return Datum{tables.lookupNearestSymbolFrom(op, symbol)};
    };
    return definition.origin->verify("verify_symbol_uses", op,
                                     Datum{Datum::Callback(lookup)});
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

static LogicalResult verifyAttributeArrays(Operation *op) {
  for (StringRef name : {"arg_attrs", "res_attrs"})
    if (Attribute attr = op->getAttr(name); attr && !isa<ArrayAttr>(attr))
      return op->emitOpError("attribute '")
             << name << "' must be an array of dictionaries, but got " << attr;
  return success();
}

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
      {"ArgAndResultAttrsOpInterface",
       TypeID::get<ArgAndResultAttrsOpInterface>(),
       addModel<ArgAndResultAttrsOpInterface, CallingOp>,
       verifyAttributeArrays},
      {"CallableOpInterface", TypeID::get<CallableOpInterface>(),
       addModel<CallableOpInterface, CallingOp>, verifyCallable},
      {"CallOpInterface", TypeID::get<CallOpInterface>(),
       addModel<CallOpInterface, CallingOp>, verifyIndirectCall},
      {"FunctionOpInterface", TypeID::get<FunctionOpInterface>(),
       addModel<FunctionOpInterface, FunctionOp>, verifyFunction},
      {"ReturnLike", TypeID::get<OpTrait::ReturnLike>(), nullptr, verifyReturn},
      {"SymbolUserOpInterface", TypeID::get<SymbolUserOpInterface>(),
       addModel<SymbolUserOpInterface, CallingOp>},
  };
}
