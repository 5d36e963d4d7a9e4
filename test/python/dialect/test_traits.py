import re
from collections.abc import Sequence

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


def in_function(body, arguments="%m: memref<f32>", result=None):
    returned = f"return {result[0]} : {result[1]}" if result else "return"
    return f"func.func @f({arguments}) -> ({result[1] if result else ''}) {{\n{body}\n{returned}\n}}"


@pytest.mark.parametrize(
    ("traits", "is_erased", "is_merged", "is_hoisted"),
    [
        ([], False, False, False),
        ([lathe.Pure], True, True, True),
        ([lathe.NoMemoryEffect], True, True, False),
        ([lathe.AlwaysSpeculatable], False, False, False),
        ([lathe.MemRead("x")], True, True, False),
        ([lathe.MemRead], True, True, False),
        ([lathe.MemWrite("x")], False, False, False),
        ([lathe.MemFree("x")], False, False, False),
        ([lathe.MemRead("x"), lathe.MemWrite()], False, False, False),
        ([lathe.MemAlloc("y")], True, False, False),
    ],
)
def test_what_mlir_does_with_each_effect(D, run_passes, op_names, traits, is_erased, is_merged, is_hoisted):
    class Op(D.Operation, name="op", traits=traits):
        x: Operand
        y: Result

    class Use(D.Operation, name="use"):
        values: Sequence[Operand]

    D.load()
    op = '"d.op"(%m) : (memref<f32>) -> i8'
    assert op_names(run_passes(in_function(op), "canonicalize")) == ([] if is_erased else ["d.op"])

    twice = f'%a = {op}\n%b = {op}\n"d.use"(%a, %b) : (i8, i8) -> ()'
    assert op_names(run_passes(in_function(twice), "cse")).count("d.op") == (1 if is_merged else 2)

    loop = f'scf.for %i = %n to %n step %n {{\n%a = {op}\n"d.use"(%a) : (i8) -> ()\n}}'
    moved = run_passes(in_function(loop, "%m: memref<f32>, %n: index"), "loop-invariant-code-motion")
    assert op_names(moved)[0] == ("d.op" if is_hoisted else "scf.for")


@pytest.mark.parametrize(("trait", "buffers"), [(lathe.Pure, 1), (lathe.MemAlloc("buffer"), 2)])
def test_cse_merges_a_pure_allocation_but_not_one_with_an_effect(D, run_passes, op_names, trait, buffers):
    class Alloc(D.Operation, name="alloc", traits=[trait], assembly_format="attr-dict `:` type($buffer)"):
        buffer: Result[ir.MemRefType]

    D.load()
    body = """
      %a = d.alloc : memref<f32>
      %b = d.alloc : memref<f32>
      %unused = d.alloc : memref<i8>
      memref.store %x, %a[] : memref<f32>
      memref.store %y, %b[] : memref<f32>
      %r = memref.load %a[] : memref<f32>"""
    module = run_passes(in_function(body, "%x: f32, %y: f32", ("%r", "f32")), "cse")
    assert op_names(module).count("d.alloc") == buffers


def test_a_write_between_two_reads_keeps_both(D, run_passes, op_names):
    class Load(D.Operation, name="load", traits=[lathe.MemRead("source")]):
        source: Operand
        value: Result

    class Store(D.Operation, name="store", traits=[lathe.MemWrite("targets")]):
        value: Operand
        targets: Sequence[Operand]

    D.load()
    load = '"d.load"(%m) : (memref<f32>) -> f32'
    for store, loads in [("(%a, %m) : (f32, memref<f32>)", 2), ("(%a) : (f32)", 1)]:
        body = f'%a = {load}\n"d.store"{store} -> ()\n%b = {load}\n%c = arith.addf %a, %b : f32'
        assert op_names(run_passes(in_function(body, result=("%c", "f32")), "cse")).count("d.load") == loads


@pytest.mark.parametrize(("inner", "left"), [("", []), ('"d.print"() : () -> ()', ["d.scope", "d.print"])])
def test_recursive_effects_are_those_of_the_body(D, run_passes, op_names, inner, left):
    class Scope(D.Operation, name="scope", traits=[lathe.RecursiveMemoryEffects, lathe.NoTerminator]):
        body: ir.Region

    class Print(D.Operation, name="print"): ...

    D.load()
    assert op_names(run_passes(f'"d.scope"() ({{^bb0: {inner}}}) : () -> ()', "canonicalize")) == left


@pytest.mark.parametrize(("inner", "first"), [("addi", "d.scope"), ("divsi", "scf.for")])
def test_recursive_speculation(D, run_passes, op_names, inner, first):
    traits = [lathe.RecursiveMemoryEffects, lathe.RecursivelySpeculatable, lathe.NoTerminator]

    class Scope(D.Operation, name="scope", traits=traits):
        body: ir.Region

    D.load()
    loop = f'scf.for %i = %n to %n step %n {{ "d.scope"() ({{ arith.{inner} %n, %n : index }}) : () -> () }}'
    assert op_names(run_passes(in_function(loop, "%n: index"), "loop-invariant-code-motion"))[0] == first


@pytest.mark.parametrize(("divisor", "first"), [(2, "d.div"), (0, "scf.for")])
def test_speculation_that_depends_on_the_op(D, run_passes, op_names, divisor, first):
    class Div(D.Operation, name="div", traits=[lathe.NoMemoryEffect]):
        divisor: int

        def is_speculatable(self):
            return self.divisor != 0

    D.load()
    loop = f'scf.for %i = %n to %n step %n {{ "d.div"() {{divisor = {divisor}}} : () -> () }}'
    assert op_names(run_passes(in_function(loop, "%n: index"), "loop-invariant-code-motion"))[0] == first


def test_commutative_ops_get_constants_last_and_are_merged(D, run_passes, op_names):
    class Add(
        D.Operation,
        name="add",
        traits=[lathe.Pure, lathe.Commutative, lathe.SameOperandsAndResultType],
        assembly_format="$lhs `,` $rhs attr-dict `:` type($sum)",
    ):
        lhs: Operand
        rhs: Operand
        sum: Result

    D.load()
    body = (
        "%c = arith.constant 1 : i8\n%a = d.add %c, %x : i8\n%b = d.add %x, %c : i8\n%r = d.add %a, %b : i8"
    )
    module = run_passes(in_function(body, "%x: i8", ("%r", "i8")), "canonicalize,cse")
    assert "d.add %arg0, %c1_i8" in str(module)
    assert op_names(module).count("d.add") == 2


@pytest.fixture
def structure(D):
    def region_op(name, *traits):
        class Op(D.Operation, name=name, traits=traits, assembly_format="$body attr-dict"):
            body: ir.Region

        return Op

    region_op("plain")
    region_op("isolated", lathe.IsolatedFromAbove, lathe.NoTerminator)
    region_op("graph", lathe.HasOnlyGraphRegion, lathe.NoTerminator)
    region_op("table", lathe.SymbolTable, lathe.NoTerminator)
    single = region_op("single", lathe.SingleBlock)

    class End(D.Operation, name="end", traits=[lathe.Terminator], assembly_format="attr-dict"): ...

    class Child(End, name="child", traits=[lathe.HasParent(single, "d.graph")]): ...

    class Global(D.Operation, name="global", traits=[lathe.Symbol], assembly_format="$sym_name attr-dict"):
        sym_name: str

    class Jump(
        D.Operation,
        name="jump",
        traits=[lathe.Terminator, lathe.BranchOpInterface(dest="values")],
        assembly_format="$dest (`(` $values^ `:` type($values) `)`)? attr-dict",
    ):
        values: Sequence[Operand]
        dest: ir.Block

    class Same(D.Operation, name="same", traits=[lathe.SameTypeOperands]):
        values: Sequence[Operand]

    D.load()


CYCLE = "%a = arith.addi %b, %b : i8\n%b = arith.addi %a, %a : i8"


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize(
    ("valid", "invalid", "message"),
    [
        ("d.plain { d.end }", "d.plain { d.plain {} }", "block with no terminator"),
        ("d.plain { d.end }", "d.plain { d.end\nd.end }", "must be the last operation"),
        ("d.graph { arith.addi %x, %x : i8 }", "d.isolated { arith.addi %x, %x : i8 }", "defined outside"),
        (f"d.graph {{ {CYCLE} }}", f"d.isolated {{ {CYCLE} }}", "does not dominate"),
        ("d.plain { d.end\n^b: d.end }", "d.single { d.end\n^b: d.end }", "to have 0 or 1 blocks"),
        ("d.single { d.child }", "d.plain { d.child }", "expects parent op 'd.single' or 'd.graph'"),
        ("d.table { d.global @a\nd.global @b }", "d.table { d.global @a\nd.global @a }", "redefinition"),
        ("d.table {}", "d.isolated { d.global @a }", "parent must have the SymbolTable trait"),
        (
            "d.plain { d.jump ^b(%x : i8)\n^b(%y: i8): d.end }",
            "d.plain { d.jump ^b(%x : i8)\n^b(%y: i1): d.end }",
            "type mismatch for bb argument #0",
        ),
        ('"d.same"(%x, %x) : (i8, i8) -> ()', '"d.same"(%x, %f) : (i8, f32) -> ()', "requires the same type"),
    ],
)
def test_structural_traits(valid, invalid, message):
    prefix = "%x = arith.constant 0 : i8\n%f = arith.constant 0.0 : f32\n"
    assert ir.Module.parse(prefix + valid).operation.verify()
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        ir.Module.parse(prefix + invalid)


@pytest.mark.usefixtures("structure")
def test_symbols_are_found_and_dead_ones_removed(run_passes):
    module = run_passes(
        """d.global @dead {sym_visibility = "private"}
           d.global @used {sym_visibility = "private"}
           d.global @root {refers_to = @used}""",
        "symbol-dce",
    )
    assert [op.sym_name for op in module.body] == ["used", "root"]
    assert ir.SymbolTable(module.operation)["used"] == module.body.operations[0]


def test_a_dead_block_argument_is_removed_from_its_branch(D, run_passes):
    class Fork(
        D.Operation,
        name="fork",
        traits=[lathe.Terminator, lathe.BranchOpInterface(left="to_left", right="to_right")],
        assembly_format="$left `(` $to_left `)` $right `(` $to_right `)` attr-dict `:` type(operands)",
    ):
        to_left: Sequence[Operand]
        to_right: Sequence[Operand]
        left: ir.Block
        right: ir.Block

    D.load()
    source = """func.func @f(%x: i8, %y: i8) -> i8 {
        d.fork ^a(%x) ^b(%x, %y) : i8, i8, i8
      ^a(%dead: i8):
        d.fork ^b(%y, %x) ^b(%x, %y) : i8, i8, i8, i8
      ^b(%unused: i8, %r: i8):
        return %r : i8
    }"""
    assert "d.fork ^bb1() ^bb2(%arg1) : i8\n" in str(run_passes(source, "canonicalize"))


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize(
    ("callee", "caller", "is_inlined"),
    [
        ("d.single { d.child }\nreturn", "{}", True),
        ("d.jump ^b\n^b: return", "{}", True),
        ("d.jump ^b\n^b: return", "d.plain {{ {}\nd.end }}", True),
        ("d.jump ^b\n^b: return", "d.single {{ {}\nd.end }}", False),
        ("d.graph {}\nreturn", "d.single {{ {}\nd.end }}", True),
        ("d.end", "{}", False),
    ],
)
def test_inlining(run_passes, callee, caller, is_inlined):
    caller = caller.replace("{}", "func.call @g() : () -> ()").replace("{{", "{").replace("}}", "}")
    module = run_passes(f"func.func private @g() {{ {callee} }}\n{in_function(caller)}", "inline")
    assert ("call @g" not in str(module)) == is_inlined
