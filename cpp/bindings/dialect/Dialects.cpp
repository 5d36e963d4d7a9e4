//===- Dialects.cpp - Loading dialects that Python defines ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Dialects.h"

#include "bindings/dialect/Hooks.h"
#include "bindings/dialect/Lookup.h"
#include "bindings/support/Callback.h"
#include "bindings/tools/Tools.h"
#include "engine/dialect/OpModel.h"
#include "engine/tools/CallbackPass.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace lathe;

template <typename Enum>
static Enum readEnum(nb::handle member) {
  return Enum(nb::cast<int>(member.attr("value")));
}

static std::string readString(nb::handle text) {
  return nb::cast<std::string>(text);
}

template <typename Read>
static auto readList(nb::handle items, Read read) {
  std::vector<decltype(read(items))> list;
  for (nb::handle item : items)
    list.push_back(read(item));
  return list;
}

template <typename Read>
static auto readOptional(nb::handle item, Read read) {
  return item.is_none() ? std::nullopt : std::optional(read(item));
}

static FieldRef readRef(nb::handle field) {
  return {readEnum<FieldKind>(field.attr("kind")),
          unsigned(nb::cast<int>(field.attr("index")))};
}

static TypeOrAttr readTypeOrAttr(nb::handle object) {
  if (nb::isinstance<upstream::PyType>(object))
    return fromPython<Type>(object);
  return fromPython<Attribute>(object);
}

static const ParametricDefinition *findParametric(MLIRContext *context,
                                                  nb::handle definition) {
  std::string name = readString(definition.attr("name"));
  DefinedDialect *dialect = DefinedDialect::lookup(context, name);
  return dialect ? dialect->lookupParametric(
                       name, nb::cast<bool>(definition.attr("is_type")))
                 : nullptr;
}

/// Reads a tuple of a kind and its arguments.
static Constraint readConstraint(MLIRContext *context, nb::handle tuple) {
  auto nested = [&](nb::handle item) { return readConstraint(context, item); };
  std::string kind = readString(tuple[0]);
  nb::object first = tuple[1];
  if (kind == "class")
    return constraints::isA(readString(first));
  if (kind == "type_id")
    return constraints::isA(unwrap(nb::cast<upstream::PyTypeID>(first).get()));
  if (kind == "parametric")
    return constraints::isA(findParametric(context, first)->typeID);
  if (kind == "equal_to")
    return constraints::equalTo(readTypeOrAttr(first));
  if (kind == "any_of")
    return constraints::anyOf(readList(first, nested));
  if (kind == "array_of")
    return constraints::arrayOf(nested(first));
  return constraints::withInnerType(nested(first), nested(tuple[2]));
}

static Field readField(MLIRContext *context, nb::handle source) {
  Field field;
  field.name = StringAttr::get(context, readString(source.attr("name")));
  field.arity = readEnum<Arity>(source.attr("arity"));
  field.constraint = readConstraint(context, source.attr("constraint"));
  field.summary = readString(source.attr("summary"));
  field.exactType = readOptional(source.attr("exact_type"), fromPython<Type>)
                        .value_or(Type());
  field.typeSource = readOptional(source.attr("type_source"), readRef);
  field.defaultValue =
      readOptional(source.attr("default"), fromPython<Attribute>)
          .value_or(Attribute());
  field.syntax = readEnum<AttrSyntax>(source.attr("syntax"));
  field.keywords = readList(source.attr("keywords"), readString);
  if (field.syntax == AttrSyntax::Stripped)
    field.parametric = findParametric(context, source.attr("constraint")[1]);
  if (auto operands = readOptional(source.attr("forwarded"), readRef))
    field.forwardedOperands = operands->index;
  return field;
}

static Format readFormat(nb::handle elements) {
  return readList(elements, [](nb::handle element) {
    return FormatElement{
        readEnum<FormatElement::Kind>(element.attr("kind")),
        readString(element.attr("text")),
        readOptional(element.attr("field"), readRef).value_or(FieldRef()),
        readFormat(element.attr("children")),
        readFormat(element.attr("otherwise"))};
  });
}

/// MLIR aborts if a context gains a dialect or an op while it runs passes.
static MLIRContext *expectIdleContext(nb::handle handle) {
  auto *context = fromPython<MLIRContext *>(handle);
  if (Operation *op = opOfRunningPass(); op && op->getContext() == context)
    throw UsageError("a pass cannot load a dialect: call load() before the "
                     "pipeline runs");
  return context;
}

static DefinedDialect &dialectOf(MLIRContext *context, nb::handle definition) {
  return *DefinedDialect::lookup(context, readString(definition.attr("name")));
}

static void addDialect(nb::handle context, nb::handle definition) {
  if (Operation *op = opOfRunningPass();
      op && op->getContext() == fromPython<MLIRContext *>(context))
    throw UsageError("a pass cannot load a dialect; load it before the "
                     "pipeline runs");
  DefinedDialect &dialect = *orThrow(DefinedDialect::create(
      expectIdleContext(context), readString(definition.attr("name"))));
  attachHooks(dialect, definition);
  exposeClasses();
  if (dialect.materialize)
    keepSingleThreaded(dialect);
}

static void addOp(nb::handle handle, nb::handle definition, nb::handle fields) {
  MLIRContext *context = expectIdleContext(handle);
  auto readName = [&](nb::handle name) {
    return StringAttr::get(context, readString(name));
  };
  OpDefinition op;
  op.name = readString(definition.attr("name"));
  for (nb::handle field : fields)
    op.fieldsByKind[unsigned(readEnum<FieldKind>(field.attr("kind")))]
        .push_back(readField(context, field));
  op.format = readOptional(definition.attr("format"), readFormat);

  nb::object traits = definition.attr("traits");
  op.traits = readList(traits.attr("names"), readString);
  op.effects = readOptional(traits.attr("effects"), [](nb::handle effects) {
    return readList(effects, [](nb::handle effect) {
      return std::pair(readEnum<Effect>(effect[0]),
                       readOptional(effect[1], readRef));
    });
  });
  op.sameTypes = readList(traits.attr("same_types"), [](nb::handle group) {
    return readList(group, readRef);
  });
  op.parents = readList(traits.attr("parents"), readName);
  op.constantValue = readOptional(traits.attr("constant_value"), readName)
                         .value_or(StringAttr());
  attachHooks(op, definition);

  DefinedDialect &dialect = dialectOf(context, definition);
  if (!nb::cast<nb::dict>(definition.attr("hooks")).empty())
    keepSingleThreaded(dialect);
  dialect.add(std::move(op));
}

static void addParametric(nb::handle handle, nb::handle definition,
                          nb::handle fields) {
  MLIRContext *context = expectIdleContext(handle);
  ParametricDefinition parametric;
  parametric.name = readString(definition.attr("name"));
  parametric.isType = nb::cast<bool>(definition.attr("is_type"));
  parametric.parameters = readList(
      fields, [&](nb::handle field) { return readField(context, field); });
  parametric.format = readFormat(definition.attr("format"));
  attachHooks(parametric, definition);
  dialectOf(context, definition).add(std::move(parametric));
}

template <typename Definition>
static nb::object classOrNone(const Definition *definition) {
  nb::object cls = definition ? getClass(definition->origin) : nb::object();
  return cls ? cls : nb::none();
}

static nb::object getParametric(nb::handle handle, nb::handle definition,
                                nb::handle parameters) {
  const ParametricDefinition &parametric =
      *findParametric(fromPython<MLIRContext *>(handle), definition);
  std::vector<Attribute> values = readList(parameters, [](nb::handle value) {
    return readOptional(value, fromPython<Attribute>).value_or(Attribute());
  });
  ExceptionTrap trap;
  Verdict verdict = parametric.check(values);
  trap.rethrow();
  if (!verdict->empty())
    throw UsageError(*verdict);
  return toPython(parametric.getUnchecked(values));
}

/// Returns null unless `instance` is of a defined type or attribute class.
static const ParametricDefinition *definitionOf(TypeOrAttr instance) {
  auto type = dyn_cast<Type>(instance);
  auto *dialect = dyn_cast<DefinedDialect>(
      type ? &type.getDialect() : &cast<Attribute>(instance).getDialect());
  return dialect ? dialect->lookupParametric(getTypeID(instance)) : nullptr;
}

void lathe::populateDialects(nb::module_ &m) {
  m.def("add_dialect", addDialect);
  m.def("add_op", addOp);
  m.def("add_parametric", addParametric);
  m.def("get_parametric", getParametric);

  m.def("loaded_dialect", [](nb::handle context, const std::string &name) {
    return classOrNone(
        DefinedDialect::lookup(fromPython<MLIRContext *>(context), name));
  });
  m.def("loaded_op", [](nb::handle context, const std::string &name) {
    auto registered = RegisteredOperationName::lookup(
        name, fromPython<MLIRContext *>(context));
    return classOrNone(registered ? lookupDefinition(*registered) : nullptr);
  });
  m.def("loaded_parametric", [](nb::handle context, nb::handle definition) {
    return classOrNone(
        findParametric(fromPython<MLIRContext *>(context), definition));
  });
  m.def("parametric_class", [](nb::handle instance) {
    return classOrNone(definitionOf(readTypeOrAttr(instance)));
  });
  m.def("parameter", [](nb::handle object, size_t index) {
    TypeOrAttr instance = readTypeOrAttr(object);
    if (!definitionOf(instance) || index >= getParameters(instance).size())
      throw nb::index_error();
    return toPython(getParameters(instance)[index]);
  });

  m.def("is_native_class",
        [](const std::string &name) { return bool(constraints::isA(name)); });
  m.def("satisfies", [](nb::handle attribute, nb::handle constraint) {
    auto attr = fromPython<Attribute>(attribute);
    return readConstraint(attr.getContext(), constraint)(attr);
  });

  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(releaseClasses));
}
