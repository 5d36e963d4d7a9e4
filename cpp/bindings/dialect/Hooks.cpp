//===- Hooks.cpp - The methods of a class as hooks of MLIR ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"

#include "bindings/rewrite/Patterns.h"
#include "bindings/support/Callback.h"

using namespace mlir;
using namespace lathe;

namespace {
struct Origin {
  nb::object cls;
  /// The hooks by name.
  nb::object hooks;
};
} // namespace

/// Guarded by the GIL. Never destroyed, since a context may outlive statics.
static llvm::DenseSet<Origin *> &liveOrigins = *new llvm::DenseSet<Origin *>;

static std::shared_ptr<Origin> makeOrigin(nb::handle definition) {
  auto *origin = new Origin{definition.attr("cls"), definition.attr("hooks")};
  liveOrigins.insert(origin);
  return {origin, [](Origin *dead) {
            if (!nb::is_alive())
              return;
            nb::gil_scoped_acquire gil;
            liveOrigins.erase(dead);
            delete dead;
          }};
}

void lathe::releaseClasses() {
  // Dropping a class can destroy a context, and so change the set.
  std::vector<Origin> released;
  for (Origin *origin : liveOrigins)
    released.push_back(std::move(*origin));
}

nb::object lathe::getClass(const std::shared_ptr<void> &origin) {
  return static_cast<Origin *>(origin.get())->cls;
}

nb::object lathe::toPython(TypeOrAttr instance) {
  if (auto type = dyn_cast<Type>(instance))
    return toPython(type);
  return toPython(cast<Attribute>(instance));
}

namespace {
/// One hook of a class. The definition that holds this keeps the origin alive.
class Hook {
public:
  Hook(Origin &origin, const char *name) : origin(origin), name(name) {}

  explicit operator bool() const {
    return nb::borrow<nb::dict>(origin.hooks).contains(name);
  }

  template <typename... Args>
  nb::object operator()(Args &&...args) const {
    if (!origin.hooks)
      throw UsageError(Twine("cannot call ") + name +
                       "(): the interpreter is exiting");
    return origin.hooks[name](std::forward<Args>(args)...);
  }

private:
  Origin &origin;
  const char *name;
};
} // namespace

template <typename Where, typename Subject>
static Verdict askVerifier(const Hook &hook, Where where, Subject subject) {
  std::string message;
  if (failed(callPython(where, [&] {
        message = nb::cast<std::string>(hook(toPython(subject)));
      })))
    return failure();
  return message;
}

static SmallVector<OpFoldResult> askFolder(const Hook &hook, Operation *op,
                                           ArrayRef<Attribute> operands) {
  SmallVector<OpFoldResult> folded;
  LogicalResult result = callPython(op, [&] {
    nb::object answer = hook(toPython(op), toPythonList(operands));
    if (answer.is_none())
      return;
    for (nb::handle item : answer) {
      if (nb::isinstance<upstream::PyAttribute>(item))
        folded.push_back(fromPython<Attribute>(item));
      else
        folded.push_back(fromPython<Value>(item));
    }
    orThrow(cast<DefinedDialect>(op->getDialect())->checkFolded(op, folded));
  });
  if (failed(result))
    folded.clear();
  return folded;
}

void lathe::attachHooks(OpDefinition &op, nb::handle definition) {
  std::shared_ptr<Origin> origin = makeOrigin(definition);
  op.origin = origin;

  if (Hook hook{*origin, "verify_invariants"})
    op.verify = [hook](Operation *op) { return askVerifier(hook, op, op); };
  if (Hook hook{*origin, "verify_regions"})
    op.verifyRegions = [hook](Operation *op) {
      return askVerifier(hook, op, op);
    };
  if (Hook hook{*origin, "fold"})
    op.fold = [hook](Operation *op, ArrayRef<Attribute> operands) {
      return askFolder(hook, op, operands);
    };
  if (Hook hook{*origin, "is_speculatable"})
    op.isSpeculatable = [hook](Operation *op) {
      bool answer = false;
      (void)callPython(op,
                       [&] { answer = bool(nb::bool_(hook(toPython(op)))); });
      return answer;
    };
  if (Hook hook{*origin, "get_canonicalization_patterns"})
    op.getCanonicalizationPatterns = [hook,
                                      name = op.name](RewritePatternSet &set) {
      Location loc = NameLoc::get(StringAttr::get(set.getContext(), name));
      (void)callPython(loc, [&] { populateFromPython(set, hook()); });
    };
  if (Hook hook{*origin, "infer_return_types"})
    op.inferReturnTypes =
        [hook](Location loc, TypeRange operands,
               DictionaryAttr attrs) -> FailureOr<SmallVector<Type>> {
      SmallVector<Type> types;
      if (failed(callPython(loc, [&] {
            types = fromPythonList<Type>(
                hook(toPythonList(operands), toPython(Attribute(attrs))));
          })))
        return failure();
      return types;
    };
}

void lathe::attachHooks(ParametricDefinition &parametric,
                        nb::handle definition) {
  std::shared_ptr<Origin> origin = makeOrigin(definition);
  parametric.origin = origin;
  if (Hook hook{*origin, "verify_invariants"})
    parametric.verify = [hook](TypeOrAttr instance) {
      auto type = dyn_cast<Type>(instance);
      Location loc = UnknownLoc::get(
          type ? type.getContext() : cast<Attribute>(instance).getContext());
      return askVerifier(hook, loc, instance);
    };
}

void lathe::attachHooks(DefinedDialect &dialect, nb::handle definition) {
  std::shared_ptr<Origin> origin = makeOrigin(definition);
  dialect.origin = origin;
  if (Hook hook{*origin, "materialize_constant"})
    dialect.materialize = [hook](Attribute value, Type type, Location loc) {
      Operation *constant = nullptr;
      (void)callPython(loc, [&] {
        nb::object made = hook(toPython(value), toPython(type));
        if (made.is_none())
          return;
        auto result = fromPython<Value>(made);
        orThrow(DefinedDialect::checkMaterialized(result, type));
        // Python owns the original.
        constant = result.getDefiningOp()->clone();
      });
      return constant;
    };
}
