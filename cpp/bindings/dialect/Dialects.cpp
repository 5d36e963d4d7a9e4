//===- Dialects.cpp - Loading dialects that Python defines ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"
#include "bindings/dialect/Lookup.h"
#include "bindings/patches/Classes.h"
#include "bindings/support/Callback.h"
#include "engine/dialect/Format.h"
#include "engine/dialect/OpModel.h"
#include "engine/dialect/OpTraits.h"
#include "engine/dialect/Parametric.h"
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

template <typename Number>
static Number readNumber(nb::handle number) {
  return nb::cast<Number>(number);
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
  if (kind == "all_of")
    return constraints::allOf(readList(first, nested));
  if (kind == "not")
    return std::not_fn(nested(first));
  if (kind == "in_range")
    return constraints::inRange(readString(first),
                                readNumber<int64_t>(tuple[2]),
                                readNumber<int64_t>(tuple[3]));
  if (kind == "derived_from")
    return constraints::derivedFrom(readNumber<uintptr_t>(first));
  if (kind == "enum")
    return constraints::enumOf(fromPython<Type>(first),
                               readList(tuple[2], readNumber<uint64_t>),
                               nb::cast<bool>(tuple[3]));
  if (kind == "shape")
    return [array = nested(first)](TypeOrAttr subject) {
      return array(subject) && isShape(cast<Attribute>(subject));
    };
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
  field.defaultValue =
      readOptional(source.attr("default"), fromPython<Attribute>)
          .value_or(Attribute());
  field.syntax = readEnum<AttrSyntax>(source.attr("syntax"));
  field.keywords = readList(source.attr("keywords"), readString);
  field.cases = readList(source.attr("cases"), readNumber<uint64_t>);
  if (nb::object stripped = source.attr("stripped"); !stripped.is_none())
    field.parametric = findParametric(context, stripped);
  if (nb::object element = source.attr("element"); !element.is_none())
    field.element = std::make_shared<Field>(readField(context, element));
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

static size_t countHooks(nb::handle definition) {
  return nb::cast<nb::dict>(definition.attr("hooks")).size();
}

static void addDialect(nb::handle context, nb::handle definition) {
  DefinedDialect &dialect = *orThrow(DefinedDialect::create(
      expectIdleContext(context), readString(definition.attr("name"))));
  dialect.origin = makeOrigin(definition);
  dialect.allowUnknownOperations(
      nb::cast<bool>(definition.attr("allows_unknown_ops")));
  exposeClasses();
  if (countHooks(definition))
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

  op.omitsTypes = nb::cast<bool>(definition.attr("syntax").attr("omits_types"));

  auto readRefs = [](nb::handle group) { return readList(group, readRef); };
  nb::object traits = definition.attr("traits");
  op.traits = readList(traits.attr("names"), readString);
  op.hasSegments = {op.hasTrait("AttrSizedOperandSegments"),
                    op.hasTrait("AttrSizedResultSegments")};
  op.inherentNames = readList(traits.attr("inherent"), readName);
  for (auto [role, group] : nb::cast<nb::dict>(traits.attr("roles")))
    op.roles[readString(role)] = readRefs(group);
  for (auto [role, names] : nb::cast<nb::dict>(traits.attr("words")))
    op.names[readString(role)] = readList(names, readName);
  op.effects = readList(traits.attr("effects"), [](nb::handle effect) {
    return std::pair(readEnum<Effect>(effect[0]),
                     readOptional(effect[1], readRef));
  });
  op.sameTypes = readList(traits.attr("same_types"), readRefs);
  op.equalTypes = readList(traits.attr("equal_types"), readRefs);
  op.equalLists = readList(traits.attr("equal_lists"), readRefs);
  op.relations = readList(traits.attr("relations"), [](nb::handle relation) {
    return TypeRelation{readRef(relation.attr("source")),
                        readRef(relation.attr("target")),
                        readString(relation.attr("transform"))};
  });
  op.constantValue = readOptional(traits.attr("constant_value"), readName)
                         .value_or(StringAttr());
  op.origin = makeOrigin(definition);

  DefinedDialect &dialect = dialectOf(context, definition);
  if (countHooks(definition))
    keepSingleThreaded(dialect);
  orThrow(dialect.add(std::move(op)));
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
  parametric.traits =
      readList(definition.attr("traits").attr("names"), readString);
  parametric.bases =
      readList(definition.attr("cls").attr("__mro__"), [](nb::handle base) {
        return reinterpret_cast<uintptr_t>(base.ptr());
      });
  parametric.origin = makeOrigin(definition);

  // Only the parser and `get` call a verifier, on their caller's thread.
  DefinedDialect &dialect = dialectOf(context, definition);
  if (countHooks(definition) >
      size_t(parametric.origin->has("verify_invariants")))
    keepSingleThreaded(dialect);
  dialect.add(std::move(parametric));
}

template <typename Definition>
static nb::object classOrNone(const Definition *definition) {
  nb::object cls = definition ? getClass(definition->origin) : nb::object();
  return cls ? cls : nb::none();
}

static nb::object getLoadedOp(MLIRContext *context, StringRef name) {
  auto registered = RegisteredOperationName::lookup(name, context);
  return classOrNone(registered ? lookupDefinition(*registered) : nullptr);
}

/// Returns the context of `loc`, or for None the current one, if it has `cls`.
static nb::object getContextWithOp(nb::handle loc, const char *name,
                                   nb::handle cls) {
  upstream::PyMlirContext *context = nullptr;
  if (loc.is_none())
    context = upstream::PyThreadContextEntry::getDefaultContext();
  else if (auto *given = tryHandle<upstream::PyLocation>(loc))
    context = given->getContext().get();
  if (!context || !getLoadedOp(unwrap(context->get()), name).is(cls))
    return nb::none();
  return context->getRef().releaseObject();
}

static nb::object getParametric(nb::handle handle, nb::handle definition,
                                nb::handle parameters) {
  const ParametricDefinition &parametric =
      *findParametric(fromPython<MLIRContext *>(handle), definition);
  std::vector<Attribute> values = readList(parameters, [](nb::handle value) {
    return readOptional(value, fromPython<Attribute>).value_or(Attribute());
  });
  ExceptionTrap trap;
  Verdict verdict =
      parametric.check(values, UnknownLoc::get(parametric.context));
  trap.rethrow();
  if (!verdict->empty())
    throw UsageError(*verdict);
  return toPython(parametric.getUnchecked(values));
}

void lathe::bindDialects(nb::module_ &m) {
  m.def("allow_mixins", allowMixins);
  m.def("add_dialect", addDialect);
  m.def("add_op", addOp);
  m.def("add_parametric", addParametric);
  m.def("get_parametric", getParametric);

  m.def("loaded_dialect", [](nb::handle context, const std::string &name) {
    return classOrNone(
        DefinedDialect::lookup(fromPython<MLIRContext *>(context), name));
  });
  m.def("loaded_op", [](nb::handle context, const std::string &name) {
    return getLoadedOp(fromPython<MLIRContext *>(context), name);
  });
  m.def("context_with_op", getContextWithOp, nb::arg().none(), nb::arg(),
        nb::arg());
  m.def("has_trait", [](nb::handle op, const std::string &name) {
    return hasTrait(fromPython<Operation *>(op), name);
  });
  m.def("loaded_parametric", [](nb::handle context, nb::handle definition) {
    return classOrNone(
        findParametric(fromPython<MLIRContext *>(context), definition));
  });
  m.def("parametric_class", [](nb::handle instance) {
    return classOrNone(lookupDefinition(readTypeOrAttr(instance)));
  });
  m.def("parameter", [](nb::handle object, size_t index) {
    TypeOrAttr instance = readTypeOrAttr(object);
    if (!lookupDefinition(instance) || index >= getParameters(instance).size())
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
