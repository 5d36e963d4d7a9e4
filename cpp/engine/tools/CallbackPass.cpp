//===- CallbackPass.cpp - Passes that are defined at run time -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "engine/tools/CallbackPass.h"

#include "engine/actions/ActionScope.h"
#include "engine/support/Ancestry.h"
#include "engine/support/Text.h"
#include "mlir/Pass/Pass.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;

static thread_local Operation *passRoot = nullptr;

Operation *lathe::opOfRunningPass() { return passRoot; }

llvm::Error lathe::checkPassMayRemove(Operation *op) {
  if (!passRoot || passRoot->isProperAncestor(op) ||
      topOf(op) != topOf(passRoot))
    return llvm::Error::success();
  return misuse("a pass on " + describe(passRoot) + " cannot erase or move " +
                (op == passRoot ? "that op" : describe(op)) +
                "; do that in a pass on an op around it");
}

namespace {

class CallbackPass : public Pass {
public:
  CallbackPass(TypeID id, std::shared_ptr<const PassDefinition> shared)
      : Pass(id, shared->opName), definition(std::move(shared)) {
    for (const PassOptionDefinition &option : definition->options) {
      llvm::cl::desc description(option.description);
      llvm::cl::value_desc valueName(option.valueName);
      if (option.isList)
        lists.push_back(std::make_unique<ListOption<std::string>>(
            *this, option.name, description, valueName,
            llvm::cl::list_init<std::string>(option.defaultValue)));
      else
        scalars.push_back(std::make_unique<Option<std::string>>(
            *this, option.name, description, valueName,
            llvm::cl::init(option.defaultValue.front()),
            option.valueName == "bool" ? llvm::cl::ValueOptional
                                       : llvm::cl::ValueRequired));
    }
  }

  StringRef getName() const override { return definition->name; }
  StringRef getArgument() const override { return definition->name; }
  StringRef getDescription() const override { return definition->description; }

  LogicalResult initializeOptions(
      StringRef options,
      function_ref<LogicalResult(const Twine &)> errorHandler) override {
    if (failed(Pass::initializeOptions(options, errorHandler)))
      return failure();
    if (llvm::Error error = definition->checkOptions(getOptionValues()))
      return errorHandler(toString(std::move(error)) + "\n");
    return success();
  }

private:
  /// A pass on a misspelt op would be nested under that name and never run.
  LogicalResult initialize(MLIRContext *context) override {
    // The drivers need this, and it must be done before there are threads.
    ActionScope::attach(context);
    if (!getOpName() || RegisteredOperationName::lookup(*getOpName(), context))
      return success();
    return emitError(UnknownLoc::get(context))
           << "pass '" << getName() << "' runs on '" << *getOpName()
           << "', which no loaded dialect defines";
  }

  void runOnOperation() override {
    llvm::SaveAndRestore root(passRoot, getOperation());
    if (failed(definition->run(getOperation(), getOptionValues())))
      signalPassFailure();
  }

  bool canScheduleOn(RegisteredOperationName name) const override {
    return !getOpName() || name.getStringRef() == *getOpName();
  }

  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<CallbackPass>(getTypeID(), definition);
  }

  PassOptionValues getOptionValues() const {
    PassOptionValues values;
    auto list = lists.begin();
    auto scalar = scalars.begin();
    for (const PassOptionDefinition &option : definition->options) {
      if (option.isList)
        values.push_back((***list++).vec());
      else
        values.push_back({(*scalar++)->getValue()});
    }
    return values;
  }

  std::shared_ptr<const PassDefinition> definition;
  std::vector<std::unique_ptr<Option<std::string>>> scalars;
  std::vector<std::unique_ptr<ListOption<std::string>>> lists;
};

/// MLIR cannot forget a pass, so its allocator reads the definition from here.
struct Registration {
  SelfOwningTypeID id;
  std::shared_ptr<const PassDefinition> definition;
};

} // namespace

llvm::Error lathe::registerCallbackPass(PassDefinition definition) {
  static auto &registrations = *new llvm::StringMap<Registration>;

  StringRef name = definition.name;
  if (!registrations.contains(name) &&
      (PassInfo::lookup(name) || PassPipelineInfo::lookup(name)))
    return misuse("MLIR already has a pass named '" + name +
                  "'; choose another name");

  Registration &registration = registrations[name];
  registration.definition =
      std::make_shared<const PassDefinition>(std::move(definition));
  registerPass([&registration] {
    return std::make_unique<CallbackPass>(registration.id,
                                          registration.definition);
  });
  return llvm::Error::success();
}
