//===- Patterns.cpp - Conversion patterns ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/support/Callback.h"
#include "engine/conversion/ConversionGuard.h"
#include "engine/conversion/PatternSets.h"

using namespace mlir;
using namespace lathe;
using namespace nb::literals;
using Signature = ConversionGuard::Signature;

/// Returns one value as itself, and any other number as a list.
static nb::object toPythonOneOrList(ValueRange values) {
  return values.size() == 1 ? toPython(values.front())
                            : nb::object(toPythonList(values));
}

static const TypeConverter *converterOf(nb::handle converter) {
  return converter.is_none()
             ? nullptr
             : nb::cast<PyConverter &>(converter).converter.get();
}

static void addPattern(PyLibrary &self, nb::handle record, nb::handle converter,
                       nb::handle rewriterType) {
  UserConversionPattern pattern{
      Reader{self.getContext()}.identity(record),
      nb::cast<bool>(record.attr("bounded_recursion")), converterOf(converter)};
  pattern.body =
      [function = nb::handle(record.attr("call").ptr()),
       caller = PatternCaller("pattern '" + pattern.name + "'", rewriterType)](
          Operation *root, ArrayRef<ValueRange> operands,
          ConversionPatternRewriter &rewriter) {
        ConversionGuard guard(rewriter, root, pythonHandles());
        return caller.call(guard, root, [&](nb::handle op, nb::handle handle) {
          nb::list values;
          for (ValueRange operand : operands)
            values.append(toPythonOneOrList(operand));
          function(op, values, handle);
        });
      };
  RewritePatternSet set(self.getContext());
  addConversionPattern(set, std::move(pattern));
  self.library->add(std::move(set), converterOf(converter));
}

static void addSet(PyLibrary &self, size_t index, nb::handle converter) {
  RewritePatternSet set(self.getContext());
  builtInSets()[index].addTo(set, converterOf(converter));
  if (converter.is_none())
    return self.add(std::move(set));
  self.library->add(std::move(set), converterOf(converter));
}

/// Returns the names of the sets that have a pattern for the op `name`.
static nb::list setsFor(nb::handle context, std::string_view name) {
  auto *mlirContext = fromPython<MLIRContext *>(context);
  std::unique_ptr<TypeConverter> converter =
      makeLLVMConverter(mlirContext, 64, false);
  OperationName op(name, mlirContext);
  nb::list names;
  for (const BuiltInSet &builtIn : builtInSets()) {
    RewritePatternSet set(mlirContext);
    builtIn.addTo(set, converter.get());
    if (llvm::any_of(set.getNativePatterns(), [&](const auto &pattern) {
          std::optional<TypeID> interface = pattern->getRootInterfaceID();
          return interface ? op.hasInterface(*interface)
                           : pattern->getRootKind() == op;
        }))
      names.append(builtIn.name.str());
  }
  return names;
}

//===----------------------------------------------------------------------===//
// The methods of `mlir_lathe.ConversionRewriter`
//===----------------------------------------------------------------------===//

/// That class is only ever given to a conversion pattern.
static ConversionGuard &guardOf(const PyRewriter &rewriter) {
  if (!rewriter.get().erasesLazily())
    throw UsageError("only a conversion pattern can do this");
  return static_cast<ConversionGuard &>(rewriter.get());
}

/// `native` is a `mlir_lathe.conversion.converter.Native`. The driver may use
/// the converter for materializations, long after the pattern has returned.
static const TypeConverter *retain(nb::handle native) {
  if (native.is_none())
    return nullptr;
  const TypeConverter *converter = converterOf(native[0]);
  std::shared_ptr<void> &owner =
      ConversionDriver::current()->converters[converter];
  if (!owner)
    owner = share(nb::borrow(native));
  return converter;
}

template <typename T>
static T checked(const PyRewriter &rewriter, llvm::Expected<T> result) {
  rewriter.frame->check(result.takeError());
  return std::move(*result);
}

static void bindRewriting(nb::module_ &m) {
  auto any = nb::arg().none();
  m.def(
      "replace_op_with_multiple",
      [](const PyRewriter &self, nb::handle op, nb::list groups) {
        SmallVector<ConversionGuard::Values> values;
        for (nb::handle group : groups)
          values.push_back(valuesFromPython(group));
        self.getFrame().check(guardOf(self).replaceOpWithMultiple(
            fromPython<Operation *>(op), std::move(values)));
      },
      any, any, any);
  m.def(
      "remap_value",
      [](const PyRewriter &self, nb::handle value) {
        ExceptionTrap trap;
        auto values = guardOf(self).remap(fromPython<Value>(value));
        if (trap.hasSprung())
          dismiss(values.takeError());
        trap.rethrow();
        return toPythonOneOrList(checked(self, std::move(values)));
      },
      any, any);
  m.def(
      "convert_signature",
      [](const PyRewriter &self, nb::handle handle, nb::list entries,
         nb::handle native) {
        ConversionGuard &guard = guardOf(self);
        Block *block = fromPython<Block *>(handle);
        Signature signature(block->getNumArguments());
        for (unsigned index = 0; index < entries.size(); ++index) {
          auto types = fromPythonList<Type>(entries[index]);
          if (!types.empty())
            index < block->getNumArguments() ? signature.addInputs(index, types)
                                             : signature.addInputs(types);
        }
        return toPython(checked(
            self, guard.convertSignature(block, signature, retain(native))));
      },
      any, any, any, any);
}

void lathe::bindConversionPatterns(nb::module_ &m) {
  m.def("set_names", [] {
    nb::list names;
    for (const BuiltInSet &set : builtInSets())
      names.append(set.name.str());
    return names;
  });
  m.def("sets_for", setsFor);
  m.def("add_set", addSet, "library"_a, "index"_a, "converter"_a.none());
  m.def("add_conversion_pattern", addPattern, "library"_a, "pattern"_a,
        "converter"_a.none(), "rewriter"_a);
  bindRewriting(m);
}
