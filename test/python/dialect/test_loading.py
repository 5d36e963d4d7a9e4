from __future__ import annotations

import builtins
import gc
import weakref
from collections.abc import Sequence
from typing import ClassVar

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe


def define():
    class D(lathe.Dialect, name="d"): ...

    class Token(D.Type, name="token"): ...

    class Make(D.Operation, name="make"):
        token: lathe.Result[Token]

        def verify_invariants(self):
            return None

    return D, Token, Make


MAKE = '"d.make"() : () -> !d.token'


def test_postponed_annotations_see_enclosing_functions(D):
    Local = ir.IndexType

    def nested():
        class Op(D.Operation, name="op"):
            cost: ClassVar[int] = 3
            values: Sequence[lathe.Operand[Local]]
            result: lathe.Result[Local]

        return Op

    Op = nested()
    D.load()
    assert (str(Op([]).result.type), Op.cost) == ("index", 3)


def test_loading_again_adds_only_what_is_new(D):
    class First(D.Operation, name="first"): ...

    D.load()
    first = First()

    class Second(D.Operation, name="second"): ...

    with pytest.raises(lathe.UsageError, match=r"'d.second' is not loaded in this context: call D.load\(\)"):
        Second()
    D.load()
    D.load()
    assert first.verify()
    assert Second().verify()


def test_each_context_gives_its_own_classes():
    definitions = [define(), define()]
    contexts = [ir.Context(), ir.Context()]
    for (D, _, _), context in zip(definitions, contexts, strict=True):
        D.load(context)
    for (_, Token, Make), context in zip(definitions, contexts, strict=True):
        module = ir.Module.parse(MAKE, context)
        op = module.body.operations[0]
        assert (type(op), type(op.token.type)) == (Make, Token)

    with ir.Context() as plain:
        plain.allow_unregistered_dialects = True
        assert type(ir.Operation.parse(MAKE)) is ir.OpView


@pytest.mark.usefixtures("context")
def test_another_definition_is_refused():
    (Old, _, Make), (New, NewToken, NewMake) = define(), define()
    Old.load()
    for slip in (New.load, NewMake, NewToken.get):
        with pytest.raises(lathe.UsageError, match="another definition"):
            slip()
    assert Make().verify()


@pytest.mark.parametrize("loaded", [None, []])
def test_the_name_of_a_native_dialect_is_refused(loaded):
    class Arith(lathe.Dialect, name="arith"): ...

    with pytest.raises(lathe.UsageError, match="already has a dialect named 'arith'"):
        Arith.load(ir.Context(load_on_create_dialects=loaded))


def test_without_a_context():
    D, Token, Make = define()
    for slip in (D.load, Token.get, Make):
        with pytest.raises(lathe.UsageError, match="needs a context"):
            slip()
    with pytest.raises(lathe.UsageError, match=r"expected an ir\.Context, got str"):
        D.load("context")


def test_loading_in_a_pass_is_refused(D):
    @lathe.register_pass("load-a-dialect", replace=True)
    def load(op):
        D.load()

    module = ir.Module.create()
    with pytest.raises(ir.MLIRError, match="before the pipeline runs"):
        PassManager.parse("builtin.module(load-a-dialect)").run(module.operation)


@pytest.mark.usefixtures("context")
def test_lookups_try_no_import(monkeypatch):
    define()[0].load()
    module = ir.Module.parse(MAKE)
    imports = []
    real_import = builtins.__import__
    monkeypatch.setattr(
        builtins, "__import__", lambda name, *rest: imports.append(name) or real_import(name, *rest)
    )
    type = module.body.operations[0].token.type
    monkeypatch.undo()
    assert (str(type), imports) == ("!d.token", [])


def test_a_context_keeps_its_classes_alive_and_then_frees_them():
    context = ir.Context()
    D, _, Make = define()
    D.load(context)
    cls, weak_context = weakref.ref(Make), weakref.ref(context)
    del D, _, Make
    gc.collect()
    assert type(ir.Operation.parse(MAKE, context=context)) is cls()
    del context
    assert weak_context() is None
    # The typing module remembers the last subscripts that it saw.
    for filler in range(300):
        lathe.Result[filler]
    gc.collect()
    assert cls() is None


def test_exit_is_quiet_with_everything_still_alive(run_script):
    script = """
        class D(lathe.Dialect, name="d"): ...

        class Token(D.Type, name="token"):
            def verify_invariants(self): ...

        class Make(D.Operation, name="make"):
            token: lathe.Result[Token]

            def verify_invariants(self): ...

        context = ir.Context()
        with context, ir.Location.unknown():
            D.load()
            op, token = Make(), Token.get()
        print(op.verify())
    """
    assert run_script(script) == "True\n"


def test_ops_parsed_before_loading_stay_safe(run_script):
    script = """
        class D(lathe.Dialect, name="d"): ...

        class Op(D.Operation, name="op"): ...

        with ir.Context() as context:
            context.allow_unregistered_dialects = True
            early = ir.Module.parse('"d.op"() : () -> ()')
            D.load()
            print(type(early.body.operations[0]).__name__, early.body.operations[0].name)
            try:
                early.operation.verify()
            except ir.MLIRError as error:
                print(error.error_diagnostics[0].message.split(" found")[0])
            again = ir.Module.parse(str(early))
            print(type(again.body.operations[0]).__name__)
    """
    assert run_script(script) == "OpView d.op\nunregistered operation 'd.op'\nOp\n"
