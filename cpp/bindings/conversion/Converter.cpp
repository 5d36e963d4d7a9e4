//===- Converter.cpp - Type converters ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/rewrite/Rewrite.h"

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"
#include "bindings/support/Callback.h"
#include "engine/conversion/ConversionGuard.h"
#include "engine/conversion/PatternSets.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace lathe;
using namespace lathe::upstream;

// `mlir_lathe.conversion.callbacks` wraps each of the user's functions, and has
// checked the types and the context of what those return.

/// Runs `body`, which calls a conversion function. MLIR's patterns take it for
/// granted that a builtin type converts, so after an exception the next
/// function is asked.
static void callConversion(PyConverter &self, MLIRContext *context,
                           function_ref<void()> body) {
  Run *run = Run::current();
  self.spoiled |= failed(run && run->getRoots().front()->getContext() == context
                             ? callPython(run->getRoots().front(), body)
                             : callPython(UnknownLoc::get(context), body));
}

/// `subject` is a type or a value.
template <typename T>
static std::optional<LogicalResult>
convertWith(PyConverter &self, nb::handle function, T subject,
            SmallVectorImpl<Type> &results) {
  std::optional<LogicalResult> answer;
  callConversion(self, subject.getContext(), [&] {
    nb::object converted = function(toPython(subject));
    if (converted.is_none())
      return;
    results.append(fromPythonList<Type>(converted));
    answer = success();
  });
  return answer;
}

static void addConversion(PyConverter &self, nb::handle function) {
  self.converter->addConversion(
      [&self, function](Type type, SmallVectorImpl<Type> &results) {
        return convertWith(self, function, type, results);
      });
}

static void addValueConversion(PyConverter &self, nb::handle function) {
  self.converter->addConversion(
      [&self, function](Value value, SmallVectorImpl<Type> &results)
          -> std::optional<LogicalResult> {
        ConversionDriver *conversion = ConversionDriver::current();
        if (!conversion || isa<OpResult>(value) || value.getParentRegion())
          return convertWith(self, function, value, results);
        // The block has been replaced, and its argument has no surroundings
        // left.
        ConversionState::Values heirs = conversion->getReplacement(value);
        if (heirs.size() == 1 && heirs.front().getType() == value.getType())
          return convertWith(self, function, heirs.front(), results);
        llvm::append_range(results, ValueRange(heirs).getTypes());
        return success();
      });
}

static void addTypeAttributeConversion(PyConverter &self, nb::handle function) {
  self.converter->addTypeAttributeConversion(
      [&self, function](Type type, Attribute attribute) {
        TypeConverter::AttributeConversionResult answer;
        callConversion(self, type.getContext(), [&] {
          nb::object converted = function(toPython(type), toPython(attribute));
          if (!converted.is_none())
            answer = fromPython<Attribute>(converted);
        });
        return answer;
      });
}

/// Has `function` build values of `types` at the insertion point of `builder`.
static SmallVector<Value> materialize(nb::handle function, OpBuilder &builder,
                                      TypeRange types, ValueRange inputs,
                                      Location loc, Type original) {
  Block *block = builder.getInsertionBlock();
  if (!block || builder.getInsertionPoint() == block->end())
    return {};
  Operation *before = &*builder.getInsertionPoint();
  MaterializationGuard guard(builder, before, pythonHandles());

  SmallVector<Value> values;
  LogicalResult called = callPython(loc, [&] {
    Frame frame(before, "a materialization", &guard);
    PyOperationRef op = handleOf(before);
    setDefaultInsertionPoint(op, block);
    llvm::scope_exit tidy([&] { dismiss(frame.tieLooseEnds()); });
    nb::object built =
        function(toPythonList(types), toPythonList(inputs), toPython(original));
    frame.check(frame.tieLooseEnds());
    if (built.is_none()) {
      guard.decline({});
      return frame.check(guard.finish());
    }
    values = fromPythonList<Value>(built);
    for (Value value : values) {
      frame.check(guard.checkUsable(value));
      if (value.getDefiningOp() == before)
        frame.check(misuse("it returned the cast that it was to replace"));
    }
  });
  return succeeded(called) ? values : SmallVector<Value>();
}

static void addSourceMaterialization(PyConverter &self, nb::handle function) {
  self.converter->addSourceMaterialization(
      [function](OpBuilder &builder, Type type, ValueRange inputs,
                 Location loc) {
        auto values = materialize(function, builder, type, inputs, loc, {});
        return values.empty() ? Value() : values.front();
      });
}

static void addTargetMaterialization(PyConverter &self, nb::handle function) {
  self.converter->addTargetMaterialization(
      [function](OpBuilder &builder, TypeRange types, ValueRange inputs,
                 Location loc, Type original) {
        return materialize(function, builder, types, inputs, loc, original);
      });
}

/// Runs `query`, and raises what a conversion function raises in it.
template <typename Query>
static auto ask(Query query) {
  ExceptionTrap trap;
  auto answer = query();
  trap.rethrow();
  return answer;
}

template <typename T>
static nb::object convertedTypesOf(PyConverter &self, nb::handle subject) {
  SmallVector<Type> types;
  if (failed(ask([&] {
        return self.converter->convertType(fromPython<T>(subject), types);
      })))
    return nb::none();
  return toPythonList(types);
}

void lathe::bindConverter(nb::module_ &m) {
  nb::class_<PyConverter>(m, "Converter")
      .def("__init__",
           [](PyConverter *self, nb::object context) {
             new (self) PyConverter{context, makeConverter()};
           })
      .def("__init__",
           [](PyConverter *self, nb::object context, unsigned indexBitwidth,
              bool useBarePtrCallConv) {
             new (self) PyConverter{
                 context, makeLLVMConverter(fromPython<MLIRContext *>(context),
                                            indexBitwidth, useBarePtrCallConv)};
           })
      .def_ro("context", &PyConverter::context)
      .def_ro("spoiled", &PyConverter::spoiled)
      .def("add_conversion", addConversion)
      .def("add_value_conversion", addValueConversion)
      .def("add_type_attribute_conversion", addTypeAttributeConversion)
      .def("add_source_materialization", addSourceMaterialization)
      .def("add_target_materialization", addTargetMaterialization)
      .def("convert", convertedTypesOf<Type>)
      .def("convert_value", convertedTypesOf<Value>)
      .def("convert_attribute",
           [](PyConverter &self, nb::handle type, nb::handle attribute) {
             return toPython(ask([&] {
                               return self.converter->convertTypeAttribute(
                                   fromPython<Type>(type),
                                   fromPython<Attribute>(attribute));
                             }).value_or(Attribute()));
           })
      .def("is_legal_op", [](PyConverter &self, nb::handle op) {
        return ask([&] {
          return self.converter->isLegal(fromPython<Operation *>(op));
        });
      });
}
