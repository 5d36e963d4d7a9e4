"""Slips that would crash upstream's bindings. Each runs in a process in which freed memory is poisoned."""

import pytest

TWO_FUNCTIONS = "func.func @f(%x: i32) { return }\nfunc.func @g(%x: i32) { return }\n"
TWO_CHUNKS = f"{TWO_FUNCTIONS}// -----\n{TWO_FUNCTIONS}"


@pytest.mark.parametrize(
    "slip",
    [
        "op.erase()",
        "op.detach_from_parent()",
        "op.parent.erase()",
        "op.parent.regions[0].blocks[0].operations[1].erase()",
        "op.move_after(op.parent.regions[0].blocks[0].operations[1])",
        "ir.SymbolTable(op.parent).erase(op)",
        "op.parent.regions[0].blocks[0].append_to(ir.Module.create().operation.regions[0])",
        "lathe.apply_op_patterns_greedily([op], [lathe.pattern('func.func')(lambda f, r: r.erase_op(f))])",
    ],
)
def test_a_pass_cannot_remove_its_op_or_those_around_it(opt, write, slip):
    plugin = f"""
        @lathe.register_pass("slip", op="func.func")
        def slip(op):
            {slip}
    """
    process = opt("--load", write("plug.py", plugin), "--slip", "--cse", input=TWO_FUNCTIONS)
    assert process.returncode == 1, process.err
    assert process.err.count("error: pass 'slip' raised mlir_lathe.support.errors.UsageError") == 2


def test_a_pass_cannot_load_a_dialect(opt, write):
    plugin = """
        @lathe.register_pass("late")
        def late(op):
            class Late(lathe.Dialect, name="late"): ...
            Late.load()
    """
    process = opt("--load", write("plug.py", plugin), "--late")
    assert process.returncode == 1
    assert "call load() before the pipeline runs" in process.err


def test_what_is_kept_from_an_earlier_chunk_raises(opt, write):
    plugin = """
        import atexit

        kept = []

        def use_all():
            for thing, use in kept:
                try:
                    print("still works:", use(thing))
                except (RuntimeError, TypeError, lathe.UsageError):
                    print("raises")

        @lathe.register_pass("keep")
        def keep(op):
            if kept:
                return use_all()
            function = op.body.operations[0]
            value, manager = function.arguments[0], PassManager.parse("any(cse)")
            things = [op, function.operation, function.entry_block, value, value.type, function.sym_name]
            things += [op.location, ir.AffineMap.get_identity(2), ir.Module.parse(""), function.clone(False)]
            kept.extend((thing, str) for thing in [*things, manager])
            kept.append((value, lambda value: value.type))
            kept.append((function.body, lambda region: len(region.blocks)))
            kept.append((function.arguments, lambda arguments: arguments[0]))
            kept.append((op.body.operations, list))
            atexit.register(use_all)
    """
    process = opt("--load", write("plug.py", plugin), "--keep", "--split-input-file", input=TWO_CHUNKS)
    assert process.returncode == 0, process.err
    assert "still works" not in process.out
    assert process.out.count("raises") == 2 * 15
    assert "leaked" not in process.err


def test_a_kept_type_is_blamed_on_the_chunk(opt, write):
    plugin = """
        import functools

        i32 = functools.cache(lambda: ir.IntegerType.get_signless(32))
        lathe.register_pass("keep")(lambda op: ir.IntegerAttr.get(i32(), 1))
    """
    process = opt("--load", write("plug.py", plugin), "--keep", "--split-input-file", input=TWO_CHUNKS)
    assert process.returncode == 1
    assert "kept from an earlier chunk" in process.err


def test_patterns_and_dialects_serve_every_chunk(opt, write):
    plugin = """
        import sys, threading

        class D(lathe.Dialect, name="d"): ...

        class Copy(D.Operation, name="copy"):
            source: lathe.Operand
            copy: lathe.Result

            def verify_invariants(self):
                str(self)

            def fold(self, adaptor):
                print(threading.current_thread() is threading.main_thread(), file=sys.stderr)
                return self.source

        x = lathe.var("x")
        add, multiply = lathe.op("arith.addi", x, x), lathe.op("arith.muli", x, x)
        square = lathe.rule("square", match=add, replace=multiply)
        patterns = lathe.PatternSet([square, lathe.canonicalization_patterns()])

        @lathe.register_pass("square")
        def run(op):
            assert isinstance(op.context, ir.Context)
            op.verify()
            lathe.apply_patterns_greedily(op, patterns)
    """
    function = """func.func @f{}(%x: i32) -> i32 {{
      %0 = "d.copy"(%x) : (i32) -> i32
      %1 = arith.addi %0, %x : i32
      return %1 : i32
    }}\n"""
    source = "// -----\n".join(["".join(map(function.format, range(20)))] * 3)
    pipeline = "--pass-pipeline=builtin.module(func.func(canonicalize),square)"
    process = opt("--load", write("plug.py", plugin), pipeline, "--split-input-file", input=source)
    assert (process.returncode, set(process.err.split())) == (0, {"True"})
    assert process.out.count("arith.muli %arg0, %arg0") == 60


def test_a_pattern_may_change_the_function_of_a_pass_in_place(opt, write):
    plugin = """
        @lathe.pattern("func.func")
        def mark(op, rewriter):
            if "seen" not in op.attributes:
                with rewriter.modify_in_place(op):
                    op.attributes["seen"] = ir.UnitAttr.get()

        lathe.register_pass("mark", op="func.func")(lambda op: lathe.apply_op_patterns_greedily([op], [mark]))
    """
    body = "".join(f"%v{i} = arith.addi %x, %x : i32\n" for i in range(20))
    source = "".join(f"func.func @f{i}(%x: i32) {{ {body} return }}" for i in range(300))
    process = opt("--load", write("plug.py", plugin), "--mark", "--canonicalize", input=source)
    assert (process.returncode, process.err) == (0, "")
    assert process.out.count("attributes {seen}") == 300


def test_a_folder_that_raises_fails_the_tool(opt, write, tmp_path):
    plugin = """
        class D(lathe.Dialect, name="d"): ...

        class Op(D.Operation, name="op"):
            def fold(self, adaptor):
                return 1 / 0
    """
    source = 'func.func @f() { "d.op"() : () -> ()\n return }'
    process = opt("--load", write("plug.py", plugin), "--canonicalize", "-o", "out.mlir", input=source)
    assert process.returncode == 1
    assert "ZeroDivisionError" in process.err
    assert not (tmp_path / "out.mlir").exists()
