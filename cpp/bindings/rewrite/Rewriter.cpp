//===- Rewriter.cpp - The rewriter that a pattern is given ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/patches/Factory.h"
#include "bindings/support/Callback.h"
#include "engine/rules/KnownOps.h"
#include "engine/support/Ancestry.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;
using namespace nb::literals;

Frame &PyRewriter::getFrame() const {
  if (!frame)
    throw UsageError("this rewriter's pattern has returned; a rewriter is only "
                     "valid during the call that it was given to");
  if (frame != Frame::innermost())
    throw UsageError("a rewriter cannot be used from another callback or "
                     "thread than the one that it was given to");
  return *frame;
}

PatternCaller::Call::Call(const PatternCaller &caller, GuardedRewriter &guard,
                          Operation *root)
    : frame(root, caller.who, &guard) {
  PyOperationRef op = handleOf(root);
  if (!isTopLevel(root))
    setDefaultInsertionPoint(op, root->getBlock());
  view = viewOf(op);
  rewriter = nb::inst_alloc(caller.rewriterType);
  new (nb::inst_ptr<PyRewriter>(rewriter)) PyRewriter{&frame};
  nb::inst_mark_ready(rewriter);
}

PatternCaller::Call::~Call() {
  nb::inst_ptr<PyRewriter>(rewriter)->frame = nullptr;
}

void PatternCaller::Call::finish() {
  llvm::Error loose = frame.tieLooseEnds();
  frame.check(lathe::join(std::move(loose), frame.getRewriter().finish()));
}

void PatternCaller::Call::abandon() {
  frame.getRewriter().decline({});
  dismiss(frame.tieLooseEnds());
  dismiss(frame.getRewriter().finish());
}

SmallVector<Value> lathe::valuesFromPython(nb::handle object) {
  if (tryHandle<PyOperationBase>(object))
    return fromPython<Operation *>(object)->getResults();
  if (tryHandle<PyValue>(object))
    return {fromPython<Value>(object)};
  return fromPythonList<Value>(object);
}

OperationName lathe::opNameFromPython(nb::handle name, MLIRContext *context) {
  nb::object text = nb::isinstance<nb::str>(name)
                        ? nb::borrow(name)
                        : nb::getattr(name, "OPERATION_NAME", nb::none());
  if (!nb::isinstance<nb::str>(text))
    throwExpected("an op name or an op class", name);
  return orThrow(lookupOpName(nb::cast<std::string_view>(text), context));
}

template <typename T>
static T *optional(nb::handle object) {
  return object.is_none() ? nullptr : fromPython<T *>(object);
}

static nb::handle insertionPoint(const PyRewriter &self) {
  Frame &frame = self.getFrame();
  nb::handle point = defaultInsertionPoint();
  if (!point)
    frame.check(
        misuse("there is no insertion point next to the top-level op; "
               "choose one, as in `with rewriter.insert_at_start(block)`"));
  return point;
}

/// Takes `op` over, also if it throws.
static nb::object insertNew(const PyRewriter &self, Operation *op) {
  OwningOpRef<Operation *> refused(op);
  auto &point = *nb::inst_ptr<PyInsertionPoint>(insertionPoint(self));
  Operation *before = nullptr;
  if (point.getRefOperation())
    before = fromPython<Operation *>(point.getRefOperation()->getObject());
  Block *block = before ? before->getBlock() : blockOf(point.getBlock());
  self.frame->check(self.get().insert(op, block, before));
  return toPython(refused.release());
}

static nb::object create(const PyRewriter &self, nb::handle name,
                         nb::handle operands, nb::handle results,
                         nb::handle attributes, nb::handle successors,
                         nb::handle regions, nb::handle loc) {
  MLIRContext *context = self.get().getTop()->getContext();
  auto checked = [&](auto ingredient) {
    if (ingredient.getContext() != context)
      self.frame->check(misuse("a value, type, attribute or location for the "
                               "new op belongs to another context"));
    return ingredient;
  };
  OperationState state(
      checked(loc.is_none() ? defaultLocation() : fromPython<Location>(loc)),
      opNameFromPython(name, context));
  if (!operands.is_none())
    for (Value operand : fromPythonList<Value>(operands))
      state.operands.push_back(checked(operand));
  if (!attributes.is_none()) {
    if (!nb::isinstance<nb::dict>(attributes))
      throwExpected("a dict of attributes", attributes);
    for (auto [key, value] : nb::borrow<nb::dict>(attributes))
      state.addAttribute(nb::str(key).c_str(),
                         checked(fromPython<Attribute>(value)));
  }
  if (!successors.is_none())
    state.addSuccessors(fromPythonList<Block *>(successors));
  unsigned numRegions = 0;
  if (!nb::try_cast(regions, numRegions))
    throwExpected("a number of regions", regions);
  while (state.regions.size() < numRegions)
    state.addRegion();
  if (results.is_none())
    self.frame->check(inferResultTypes(state));
  else
    for (Type type : fromPythonList<Type>(results))
      state.types.push_back(checked(type));
  return insertNew(self, Operation::create(state));
}

/// Runs `clone` with `values` as its mapping, and adds what it maps to them.
static void withMapping(nb::handle values,
                        function_ref<void(IRMapping &)> clone) {
  IRMapping mapping;
  if (values.is_none())
    return clone(mapping);
  if (!nb::isinstance<nb::dict>(values))
    throwExpected("a dict from values to values", values);
  for (auto [from, to] : nb::borrow<nb::dict>(values))
    mapping.map(fromPython<Value>(from), fromPython<Value>(to));
  clone(mapping);
  for (auto [from, to] : mapping.getValueMap())
    values[toPython(from)] = toPython(to);
}

static void replaceUses(const PyRewriter &self, nb::handle from, nb::handle to,
                        nb::handle uses) {
  std::optional<SmallVector<OpOperand *>> chosen;
  Value value = fromPython<Value>(from);
  if (!uses.is_none()) {
    chosen.emplace();
    for (nb::handle use : uses) {
      Operation *user = fromPython<Operation *>(use.attr("owner"));
      auto index = nb::cast<unsigned>(use.attr("operand_number"));
      if (user->getOperand(index) == value)
        chosen->push_back(&user->getOpOperand(index));
    }
  }
  self.getFrame().check(
      self.get().replaceUses(value, fromPython<Value>(to), chosen));
}

/// Defines a method that converts its arguments and calls `Method`.
template <auto Method, typename... Converters>
static auto guarded(Converters... converters) {
  return [=](const PyRewriter &self,
             std::conditional_t<true, nb::handle, Converters>... arguments) {
    GuardedRewriter &rewriter = self.get();
    self.frame->check((rewriter.*Method)(converters(arguments)...));
  };
}

void lathe::bindRewriter(nb::module_ &m) {
  using G = GuardedRewriter;
  auto op = [](nb::handle object) { return fromPython<Operation *>(object); };
  auto block = [](nb::handle object) { return fromPython<Block *>(object); };
  auto region = [](nb::handle object) { return fromPython<Region *>(object); };
  auto values = [](nb::handle object) { return valuesFromPython(object); };
  auto opOrEnd = [](nb::handle object) { return optional<Operation>(object); };
  auto blockOrEnd = [](nb::handle object) { return optional<Block>(object); };
  auto any = nb::arg().none();

  nb::class_<PyRewriter>(m, "RewriterBase")
      .def_prop_ro("ip", insertionPoint)
      .def("create", create, "name"_a.none(), "operands"_a = nb::none(),
           "results"_a = nb::none(), "attributes"_a = nb::none(), nb::kw_only(),
           "successors"_a = nb::none(), "regions"_a = 0, "loc"_a = nb::none())
      .def("replace_op", guarded<&G::replaceOp>(op, values), "op"_a.none(),
           "values"_a.none())
      .def("erase_op", guarded<&G::eraseOp>(op), "op"_a.none())
      .def("erase_block", guarded<&G::eraseBlock>(block), "block"_a.none())
      .def(
          "no_match",
          [](const PyRewriter &self, nb::handle reason) {
            self.get().decline(nb::str(reason).c_str());
          },
          "reason"_a.none() = "")
      .def(
          "clone",
          [](const PyRewriter &self, nb::handle op, nb::handle mapping) {
            nb::object copy;
            withMapping(mapping, [&](IRMapping &map) {
              copy = insertNew(self, fromPython<Operation *>(op)->clone(map));
            });
            return copy;
          },
          "op"_a.none(), "mapping"_a = nb::none())
      .def("_check", [](const PyRewriter &self) { self.getFrame(); })
      .def("_replace_uses", replaceUses, any, any, any)
      .def("_move_op", guarded<&G::moveOp>(op, block, opOrEnd), any, any, any)
      .def("_move_block", guarded<&G::moveBlock>(block, region, blockOrEnd),
           any, any, any)
      .def("_inline_block",
           guarded<&G::inlineBlock>(block, block, opOrEnd, values), any, any,
           any, any)
      .def("_inline_region",
           guarded<&G::inlineRegion>(region, region, blockOrEnd), any, any, any)
      .def("_start_modification", guarded<&G::startModification>(op), any)
      .def("_finish_modification", guarded<&G::finishModification>(op), any)
      .def(
          "_split_block",
          [=](const PyRewriter &self, nb::handle source, nb::handle before) {
            auto rest = self.get().splitBlock(block(source), opOrEnd(before));
            self.frame->check(rest.takeError());
            return toPython(*rest);
          },
          any, any)
      .def(
          "_clone_region",
          [=](const PyRewriter &self, nb::handle source, nb::handle parent,
              nb::handle before, nb::handle mapping) {
            withMapping(mapping, [&](IRMapping &map) {
              self.getFrame().check(self.get().cloneRegion(
                  region(source), region(parent), blockOrEnd(before), map));
            });
          },
          any, any, any, any);
}
