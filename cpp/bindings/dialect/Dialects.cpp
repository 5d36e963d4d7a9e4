//===- Dialects.cpp - Loading dialects that Python defines ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/dialect/Hooks.h"
#include "bindings/patches/Factory.h"
#include "bindings/support/Callback.h"
#include "engine/dialect/OpModel.h"
#include "engine/tools/CallbackPass.h"

using namespace mlir;
using namespace lathe;

static const ParametricDefinition *findParametric(MLIRContext *context,
                                                  nb::handle definition) {
  auto name = nb::cast<std::string>(definition.attr("name"));
  bool isType = nb::cast<bool>(definition.attr("is_type"));
  DefinedDialect *dialect = DefinedDialect::lookup(context, name);
  return dialect ? dialect->lookupParametric(name, isType) : nullptr;
}

namespace {
/// Fills the engine's structs from the tuples of dialect/lowering.py, which
/// have the same members in the same order. None leaves a member empty.
struct RecordReader {
  template <typename... Members>
  void unpack(nb::handle tuple, Members &...members) {
    if (tuple.is_none())
      return;
    assert(nb::len(tuple) == sizeof...(members) && "the records differ");
    size_t index = 0;
    (read(tuple[index++], members), ...);
  }

  template <typename T>
  void read(nb::handle source, T &target) {
    if (source.is_none())
      return;
    if constexpr (std::is_enum_v<T>)
      target = T(nb::cast<int>(source.attr("value")));
    else if constexpr (std::is_same_v<T, StringAttr>)
      target = StringAttr::get(context, nb::cast<std::string>(source));
    else if constexpr (llvm::is_one_of<T, Type, Attribute>::value)
      target = fromPython<T>(source);
    else if constexpr (std::is_same_v<T, Constraint>)
      target = makeConstraint(readDatum(source, context));
    else if constexpr (std::is_pointer_v<T>)
      target = findParametric(context, source);
    else if constexpr (std::is_same_v<T, std::shared_ptr<Origin>>)
      target = makeOrigin(source);
    else
      target = nb::cast<T>(source);
  }

  template <typename T>
  void read(nb::handle source, std::optional<T> &target) {
    if (!source.is_none())
      read(source, target.emplace());
  }

  template <typename T>
  void read(nb::handle source, std::vector<T> &target) {
    for (nb::handle item : source)
      read(item, target.emplace_back());
  }

  template <typename T>
  void read(nb::handle source, llvm::StringMap<T> &target) {
    for (auto [key, item] : nb::cast<nb::dict>(source))
      read(item, target[nb::cast<std::string>(key)]);
  }

  void read(nb::handle tuple, FieldRef &ref) {
    unpack(tuple, ref.kind, ref.index);
  }
  void read(nb::handle tuple, Field &f) {
    unpack(tuple, f.name, f.arity, f.constraint, f.summary, f.exactType,
           f.peers, f.undeduced, f.onward, f.referents, f.defaultValue,
           f.syntax, f.keywords, f.choices, f.takesQuotes, f.unwritten,
           f.element, f.parametric);
  }
  void read(nb::handle tuple, FormatElement &e) {
    unpack(tuple, e.kind, e.text, e.field, e.children, e.others, e.expected,
           e.elided);
  }
  void read(nb::handle tuple, FieldEffect &effect) {
    unpack(tuple, effect.kind, effect.field);
  }
  void read(nb::handle tuple, TypeGroup &group) {
    unpack(tuple, group.fields, group.leniency, group.isImplied);
  }
  void read(nb::handle tuple, TypeRelation &relation) {
    unpack(tuple, relation.source, relation.target, relation.transform);
  }
  void read(nb::handle tuple, Definition &d) {
    unpack(tuple, d.name, d.fieldsByKind, d.format, d.traits, d.origin);
  }

  MLIRContext *context;
};
} // namespace

static void addOp(nb::handle context, nb::handle tuple) {
  RecordReader reader{fromPython<MLIRContext *>(context)};
  OpDefinition op;
  reader.unpack(tuple, static_cast<Definition &>(op), op.segmentNames,
                op.wrongCounts, op.roles, op.parents, op.implicitTerminator,
                op.defaultDialect, op.constantValue, op.effects, op.typeGroups,
                op.relations);
  DefinedDialect::lookup(reader.context, op.name)->add(std::move(op));
}

static void addParametric(nb::handle context, nb::handle tuple) {
  RecordReader reader{fromPython<MLIRContext *>(context)};
  ParametricDefinition added;
  reader.unpack(tuple, static_cast<Definition &>(added), added.isType,
                added.identities);
  DefinedDialect::lookup(reader.context, added.name)->add(std::move(added));
}

template <typename Definition>
static nb::object classOrNone(const Definition *definition) {
  return definition ? getClass(*definition->origin) : nb::none();
}

/// Has `mlir.ir` give the ops, types and attributes of defined dialects the
/// classes that were loaded into their context.
static const patches::DefinedClasses loadedClasses = {
    [](OperationName name) { return classOrNone(lookupDefinition(name)); },
    [](TypeID id, Dialect *owner) {
      auto *dialect = dyn_cast<DefinedDialect>(owner);
      return classOrNone(dialect ? dialect->lookupParametric(id) : nullptr);
    },
    [](MLIRContext *context) {
      return llvm::any_of(context->getLoadedDialects(), [](Dialect *any) {
        auto *dialect = dyn_cast<DefinedDialect>(any);
        return dialect && dialect->hasHooks;
      });
    }};

static void addDialect(nb::handle context, const std::string &name,
                       nb::handle origin, bool allowsUnknownOps) {
  DefinedDialect &dialect =
      *DefinedDialect::create(fromPython<MLIRContext *>(context), name);
  dialect.origin = makeOrigin(origin);
  dialect.allowUnknownOperations(allowsUnknownOps);
  patches::definedClasses = &loadedClasses;
}

static TypeOrAttr readTypeOrAttr(nb::handle object) {
  if (tryHandle<upstream::PyType>(object))
    return fromPython<Type>(object);
  return fromPython<Attribute>(object);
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

static nb::object getParametric(nb::handle context, nb::handle record,
                                nb::handle parameters) {
  RecordReader reader{fromPython<MLIRContext *>(context)};
  const ParametricDefinition &parametric =
      *findParametric(reader.context, record);
  std::vector<Attribute> values;
  reader.read(parameters, values);
  ExceptionTrap trap;
  auto fault = parametric.check(values, UnknownLoc::get(reader.context));
  trap.rethrow();
  if (!fault->empty())
    throw UsageError(*fault);
  return exportDatum(parametric.getUnchecked(values));
}

void lathe::bindDialects(nb::module_ &m) {
  bindHooks(m);
  m.def("allow_mixins", allowMixins);
  m.def("add_dialect", addDialect);
  m.def("add_op", addOp);
  m.def("add_parametric", addParametric);
  m.def("get_parametric", getParametric);
  m.def("is_running_passes", [](nb::handle context) {
    Operation *op = opOfRunningPass();
    return op && op->getContext() == fromPython<MLIRContext *>(context);
  });
  m.def("keep_single_threaded", [](nb::handle handle, const std::string &name) {
    auto *context = fromPython<MLIRContext *>(handle);
    context->disableMultithreading();
    if (DefinedDialect *dialect = DefinedDialect::lookup(context, name))
      dialect->hasHooks = true;
  });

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

  m.def("integers", [](nb::handle attribute) {
    auto numbers = getIntegers(fromPython<Attribute>(attribute));
    return exportDatum(numbers ? Datum(*numbers) : Datum());
  });

  m.def("can_materialize", [](nb::handle op, nb::handle attr, nb::handle type) {
    auto *dialect =
        cast<DefinedDialect>(fromPython<Operation *>(op)->getDialect());
    OpBuilder builder(dialect->getContext());
    return dialect->origin->has("materialize_constant") ||
           OwningOpRef<Operation *>(dialect->materializeConstant(
                                        builder, fromPython<Attribute>(attr),
                                        fromPython<Type>(type),
                                        builder.getUnknownLoc()))
               .get();
  });
  m.def("is_native_class", [](const std::string &name) {
    return bool(makeConstraint(Datum::List{std::string("class"), name}));
  });
  m.def("satisfies", [](nb::handle object, nb::handle constraint) {
    auto *context = fromPython<MLIRContext *>(object.attr("context"));
    return makeConstraint(readDatum(constraint, context))(
        readTypeOrAttr(object));
  });
}
