"""Clean-up, invalid IR and unreported changes under the greedy and walk drivers."""

from mlir import ir
from mlir.dialects import arith, func, memref
from mlir.passmanager import PassManager
from mlir.rewrite import GreedySimplifyRegionLevel

import mlir_lathe as lathe
from advice_cases import case, function
from converting import mapping, structure, typed_target
from mlir_lathe import analysis
from mlir_lathe.findings.advice import Help
from rewriting import find, names, on_addi, x

greedily, walk = lathe.apply_patterns_greedily, lathe.walk_and_apply_patterns
DOUBLE = "%r = arith.addi %a, %a : i32"
IF = """
    %c = arith.cmpi slt, %a, %b : i32
    %r = scf.if %c -> i32 {
      %one = arith.constant 1 : i32
      %0 = arith.addi %a, %one : i32
      scf.yield %0 : i32
    } else {
      scf.yield %b : i32
    }"""


@case(Help.USE_THE_RESULT)
def a_result_that_nothing_uses(t):
    used = "%r" if t.fix else "%a"
    return greedily(t.parse(function(DOUBLE).replace("return %r", f"return {used}")), [])


@case(Help.KEEP_CONSTANTS)
def a_constant_leaves_its_region(t):
    report = greedily(t.function(IF), [], lathe.GreedyConfig(enable_constant_cse=not t.fix))
    assert (names(t.module)[0] == "arith.constant") != bool(t.fix)
    return report


TWINS = """func.func @f(%a: i32, %b: i32) -> i32 {
      %c = arith.cmpi slt, %a, %b : i32
      cf.cond_br %c, ^left, ^right
    ^left:
      return %a : i32
    ^right:
      return %b : i32
    }"""


@case(Help.KEEP_BLOCKS)
def blocks_are_merged(t):
    config = lathe.GreedyConfig(region_simplification_level=GreedySimplifyRegionLevel.NORMAL)
    report = greedily(t.parse(TWINS), [], config if t.fix else None)
    assert report.changed != bool(t.fix)
    return report


@case(Help.LIST_THE_ROOT)
def a_pattern_on_the_root(t):
    @lathe.pattern("builtin.module")
    def stamp(op, rewriter):
        if "test.seen" not in op.attributes:
            with rewriter.modify_in_place(op):
                op.attributes["test.seen"] = ir.UnitAttr.get()

    module = t.function(DOUBLE)
    report = (
        lathe.apply_op_patterns_greedily([module.operation], [stamp]) if t.fix else greedily(module, [stamp])
    )
    assert report.changed == bool(t.fix)
    return report


#
# Dominance
#


@case(Help.SPARE_THE_NEW_OP)
def a_replacement_uses_what_it_replaces(t):
    def wrap(op, rewriter):
        with rewriter.insert_before(op):
            new = arith.maxsi(op.lhs, op.lhs)
        if t.fix:
            rewriter.replace_all_uses_except(op.lhs, new, new.owner)
        else:
            rewriter.replace_all_uses_with(op.lhs, new)

    return walk(t.function(DOUBLE), [on_addi(wrap)])


@case(Help.USE_AN_EARLIER_VALUE)
def the_later_of_two_equal_ops_is_reused(t):
    def reuse(op, rewriter):
        first, *_, last = [each for each in op.operation.block if each.name == "arith.addi"] * 2
        kept = first if t.fix else last
        if kept != op:
            rewriter.replace_op(op, kept.result)

    body = """%0 = arith.addi %a, %b : i32
        %1 = arith.muli %0, %a : i32
        %2 = arith.addi %a, %b : i32
        %r = arith.xori %1, %2 : i32"""
    return walk(t.function(body), [on_addi(reuse)])


@case(Help.INSERT_BEFORE)
def an_earlier_op_is_replaced_from_a_later_root(t):
    @lathe.pattern(arith.XOrIOp)
    def shift(op, rewriter):
        add = op.lhs.owner
        with rewriter.insert_before(add if t.fix else op):
            rewriter.replace_op(add, arith.shli(add.lhs, arith.constant(add.lhs.type, 1)))

    body = "%0 = arith.addi %a, %a : i32\n%1 = arith.muli %0, %b : i32\n%r = arith.xori %0, %1 : i32"
    return walk(t.function(body), [shift])


@case(Help.INSERT_AFTER)
def a_later_op_is_replaced_from_an_earlier_root(t):
    @lathe.pattern(arith.SubIOp)
    def cancel(op, rewriter):
        (add,) = (use.owner for use in op.result.uses)
        if isinstance(add, arith.AddIOp):
            with rewriter.insert_after(add) if t.fix else rewriter.ip:
                new = arith.subi(arith.addi(op.lhs, add.rhs), op.rhs)
            rewriter.replace_op(add, new)

    body = "%0 = arith.subi %a, %b : i32\n%1 = arith.muli %a, %a : i32\n%r = arith.addi %0, %1 : i32"
    return walk(t.function(body), [cancel])


@case(Help.INSERT_AT_START)
def an_argument_is_replaced_everywhere(t):
    @lathe.pattern(arith.XOrIOp)
    def share(op, rewriter):
        with rewriter.insert_at_start(op.lhs.owner) if t.fix else rewriter.ip:
            new = arith.maxsi(op.lhs, op.lhs)
        rewriter.replace_all_uses_except(op.lhs, new, new.owner)

    source = """func.func @f(%a: i32, %b: i32) -> i32 {
          %c = arith.cmpi slt, %b, %b : i32
          cf.cond_br %c, ^left, ^right
        ^left:
          %0 = arith.xori %a, %b : i32
          return %0 : i32
        ^right:
          return %a : i32
        }"""
    return walk(t.parse(source), [share])


@case(Help.DECLINE_THE_MATCH)
def a_replacement_needs_a_value_that_comes_after_a_user(t):
    @lathe.pattern(arith.XOrIOp)
    def through(op, rewriter):
        add = op.lhs.owner
        if t.fix and not analysis.dominates(op.rhs, add):
            return
        rewriter.replace_op(add, arith.addi(arith.subi(add.lhs, op.rhs), arith.addi(add.rhs, op.rhs)))

    body = "%0 = arith.addi %a, %b : i32\n%1 = arith.muli %0, %b : i32\n%r = arith.xori %0, %1 : i32"
    return walk(t.function(body), [through])


def forward_a_copy(t, body, place):
    """A load from a copy becomes one from the original, which is only right before that is written."""

    @lathe.pattern(memref.LoadOp)
    def forward(op, rewriter):
        copy = find(t.module, "memref.copy")
        if op.memref == copy.target and (anchor := place(op, copy)):
            with rewriter.insert_after(anchor):
                rewriter.replace_op(op, memref.load(copy.source, op.indices))

    start = """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %copy = memref.alloca() : memref<2xi32>
        memref.copy %m, %copy : memref<2xi32> to memref<2xi32>"""
    end = "%r = memref.load %copy[%i] : memref<2xi32>"
    return walk(
        t.function("\n".join([start, *body, end]), "%m: memref<2xi32>, %k: index, %b: i32"), [forward]
    )


INDEX, STORE = "%i = arith.andi %k, %c1 : index", "memref.store %b, %m[%c0] : memref<2xi32>"


@case(Help.DECLINE_THE_CONFLICT)
def a_load_needs_a_value_from_beyond_a_store(t):
    def place(op, copy):
        return None if t.fix and not analysis.dominates(op.indices[0], copy) else copy

    return forward_a_copy(t, [STORE, INDEX], place)


@case(Help.INSERT_AFTER)
def a_load_finds_room_before_a_store(t):
    def place(op, copy):
        return op.indices[0].owner if t.fix else copy

    return forward_a_copy(t, [INDEX, STORE], place)


@case(Help.DECLINE_THE_CONFLICT)
def a_division_would_leave_its_guard(t):
    @lathe.pattern(arith.DivUIOp)
    def share(op, rewriter):
        if t.fix:
            return rewriter.no_match("the division is guarded")
        new = arith.divui(op.lhs, op.rhs)
        rewriter.replace_op(op, new)
        with rewriter.modify_in_place(end := find(t.module, "func.return")):
            end.operands[0] = new

    body = """%zero = arith.constant 0 : i32
        %c = arith.cmpi ne, %b, %zero : i32
        %r = scf.if %c -> i32 {
          %q = arith.divui %a, %b : i32
          scf.yield %q : i32
        } else {
          scf.yield %zero : i32
        }"""
    return walk(t.function(body), [share])


#
# Other invalid IR
#


@case(Help.LEAVE_VALID_IR, Help.USE_A_CONVERSION)
def one_op_is_widened(t):
    def widen(op, rewriter):
        i64 = ir.IntegerType.get_signless(64)
        wide = arith.addi(arith.extsi(i64, op.lhs), arith.extsi(i64, op.rhs))
        rewriter.replace_op(op, arith.trunci(op.result.type, wide) if t.fix else wide)

    if t.fix is not Help.USE_A_CONVERSION:
        return walk(t.function(DOUBLE), [on_addi(widen)])
    converter = mapping(i32="i64")
    add = lathe.conversion_pattern(arith.AddIOp, converter)(
        lambda op, adaptor, rewriter: rewriter.replace_op(op, arith.addi(adaptor.lhs, adaptor.rhs))
    )
    module = t.function(DOUBLE, means=function(DOUBLE).replace("i32", "i64"))
    return lathe.apply_full_conversion(module, typed_target(converter), [add, structure(converter)])


@case(Help.REWRITE_IT_FIRST)
def a_pattern_of_mlir_asserts(t):
    body = "%one = arith.constant 1 : index\n%low, %r = arith.mulsi_extended %a, %one : index"
    module = t.function(body, "%a: index", "index")

    @lathe.pattern(lathe.op("arith.mulsi_extended", x, lathe.constant(1)))
    def sign(op, rewriter, x):
        rewriter.replace_op(op, [x, arith.shrsi(x, arith.constant(x.type, 63))])

    if t.fix:
        greedily(module, [sign])
    return lathe.canonicalize(module, atomic=True)


@case(Help.CORRECT_THE_USE, Help.OR_DECLARE_THE_SYMBOL)
def a_call_of_a_function_that_is_not_there(t):
    def outline(op, rewriter):
        callee = "twice" if t.fix is Help.CORRECT_THE_USE else "double"
        rewriter.replace_op(op, func.CallOp([op.result.type], callee, [op.lhs]))

    def helper(name):
        return function(DOUBLE, "%a: i32").replace("@f", f"private @{name}")

    module = t.parse(function(DOUBLE) + helper("twice"), means=function(DOUBLE))
    report = walk(module.body.operations[0], [on_addi(outline)])
    if t.fix is not Help.OR_DECLARE_THE_SYMBOL:
        return report
    module.body.append(ir.Operation.parse(helper("double")))


@case(Help.ANNOUNCE_THE_CHANGE)
def operands_are_swapped_behind_the_rewriter(t):
    def swap(op, rewriter):
        with rewriter.modify_in_place(op) if t.fix else op.location:
            op.operands[0], op.operands[1] = op.rhs, op.lhs

    return walk(t.function("%r = arith.addi %a, %b : i32"), [on_addi(swap)], checks="full")


@case(Help.RUN_AGAIN)
def a_pattern_of_mlir_does_not_report(t):
    source = """shard.grid @g(shape = 2)
        func.func @f() -> !shard.sharding {
          %s = shard.sharding @g split_axes = [[0]] halo_sizes = [0, 0] : !shard.sharding
          return %s : !shard.sharding
        }"""
    report = lathe.canonicalize(t.parse(source, runs=False), checks="full")
    if not t.fix:
        return report
    report, reference = lathe.canonicalize(t.module, checks="full"), ir.Module.parse(source)
    PassManager.parse("builtin.module(canonicalize,canonicalize)").run(reference.operation)
    assert str(t.module) == str(reference)
    return report
