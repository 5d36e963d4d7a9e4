"""Large input is verified like any other. Each fault here is in the last of many parts that look alike."""

import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")

PART = """
  %r{i} = scf.for %i = %n to %n step %n iter_args(%sum = %a) -> i32 {{
    %twice = arith.addi %sum, %sum : i32
    %called = func.call @callee(%twice) : (i32) -> i32
    scf.yield %called : i32
  }}"""
SOURCE = f"""
func.func private @callee(i32) -> i32
func.func @other(%b: i32) {{ return }}
func.func @f(%a: i32, %n: index) -> i32 {{
  cf.br ^body
^body:
  {"".join(PART.format(i=i) for i in range(1500))}
  return %r1499 : i32
}}"""

x = lathe.var("x")
square = lathe.rule("square", lathe.op("arith.addi", x, x), lathe.op("arith.muli", x, x))


class Parts:
    def __init__(self, module):
        self.callee, self.other, self.function = module.body.operations
        *_, self.earlier_loop, self.loop, self.last = self.function.body.blocks[1].operations
        self.add, self.call, self.end = self.loop.body.operations


def use(op, value, position=0):
    op.operands[position] = value


def name(op, key, attribute):
    op.attributes[key] = attribute


FAULTS = {
    "operand type": (lambda p: use(p.add, p.loop.induction_variable), "same type"),
    "yielded type": (lambda p: use(p.end, p.loop.induction_variable), "scf.for"),
    "use before definition": (lambda p: use(p.add, p.call.result), "does not dominate"),
    "use inside its definition": (lambda p: use(p.add, p.loop.result), "does not dominate"),
    "use from a sibling": (lambda p: use(p.add, p.earlier_loop.inner_iter_args[0]), "does not dominate"),
    "use from another function": (lambda p: use(p.add, p.other.arguments[0]), "outside the region"),
    "no terminator": (lambda p: p.end.erase(), "terminator"),
    "early terminator": (lambda p: p.end.move_before(p.add), "scf.yield|terminator"),
    "missing callee": (lambda p: p.callee.erase(), "valid function"),
    "wrong callee": (lambda p: name(p.call, "callee", ir.FlatSymbolRefAttr.get("other")), "result"),
    "two of a name": (lambda p: name(p.other, "sym_name", ir.StringAttr.get("f")), "redefinition"),
    "dialect attribute": (lambda p: name(p.add, "gpu.container_module", ir.UnitAttr.get()), "attached to"),
}


@pytest.mark.parametrize(("damage", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_refused_before_any_rewrite(damage, message, context):
    context.load_all_available_dialects()
    module = ir.Module.parse(SOURCE)
    damage(Parts(module))
    with pytest.raises(lathe.UsageError, match=f"the input does not verify.*({message})"):
        lathe.apply_patterns_greedily(module, [square])
    assert "arith.muli" not in module.operation.get_asm(print_generic_op_form=True)


def test_a_value_from_around_an_isolated_op_is_refused():
    module = ir.Module.parse(SOURCE)
    parts = Parts(module)
    outer = ir.Operation.parse("%0 = arith.constant 1 : i32")
    ir.InsertionPoint.at_block_begin(module.body).insert(outer)
    use(parts.add, outer.result)
    with pytest.raises(lathe.UsageError, match=r"the input does not verify.*outside the region"):
        lathe.apply_patterns_greedily(module, [square])


def test_two_modules_of_a_name_are_refused_in_one_without():
    # Resolving a call would come across the two by itself.
    source = SOURCE.replace("func.call @callee(%twice) : (i32) -> i32", "arith.subi %twice, %a : i32")
    module = ir.Module.parse(source + "module @a {} module @b {}")
    name(module.body.operations[-1], "sym_name", ir.StringAttr.get("a"))
    with pytest.raises(lathe.UsageError, match=r"the input does not verify.*redefinition"):
        lathe.apply_patterns_greedily(module, [square])
    assert "arith.muli" not in module.operation.get_asm(print_generic_op_form=True)


def with_a_store_that_is_not_affine():
    """The last of many equal stores has an index that is not affine."""
    stores = "affine.store %twice, %m[%i] : memref<?xi32>\n" * 5000
    module = ir.Module.parse(f"""
      func.func @f(%a: i32, %m: memref<?xi32>, %indices: memref<index>) {{
        affine.for %i = 0 to 8 {{
          %loaded = memref.load %indices[] : memref<index>
          %twice = arith.addi %a, %a : i32
          {stores}
        }}
        return
      }}""")
    load, *_, store, _ = module.body.operations[0].entry_block.operations[0].body.operations
    use(store, load.result, position=2)
    return module


def without_adds(module, patterns, **options):
    target = lathe.ConversionTarget()
    target.add_illegal_op("arith.addi")
    target.add_legal_op("arith.muli")
    return lathe.apply_partial_conversion(module, target, patterns, **options)


@pytest.mark.parametrize(
    "driver", [lathe.apply_patterns_greedily, lathe.walk_and_apply_patterns, without_adds]
)
def test_a_fault_in_where_an_operand_comes_from_is_refused(driver):
    with pytest.raises(lathe.UsageError, match=r"the input does not verify.*affine\.store"):
        driver(with_a_store_that_is_not_affine(), [square])


def test_the_pattern_that_erased_a_callee_is_blamed():
    @lathe.pattern("func.func")
    def drop_callee(op, rewriter):
        if op.name.value != "callee":
            return True
        rewriter.erase_op(op)

    with pytest.raises(lathe.RewriteError) as caught:
        lathe.walk_and_apply_patterns(ir.Module.parse(SOURCE), [square, drop_callee])
    (finding,) = caught.value.report.findings
    assert (finding.code, finding.pattern) == ("invalid-ir", "drop_callee")


def test_sound_input_is_rewritten():
    report = lathe.apply_patterns_greedily(ir.Module.parse(SOURCE), [square])
    assert report.stats["square"].applied == 1500
