"""Ops that a conversion cannot legalize, and IR that it leaves invalid."""

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from advice_cases import case, function
from converting import becomes, llvm_target, mapping, on_addi, structure, typed_target, without
from mlir_lathe.findings.advice import Help
from rewriting import find, names, number

full, partial = lathe.apply_full_conversion, lathe.apply_partial_conversion
ADD = "%r = arith.addi %a, %b : i32"
ADD_THEN_MUL = "%0 = arith.addi %a, %b : i32\n%r = arith.muli %0, %b : i32"


def subtract(op, adaptor, rewriter):
    """a + b is a - (0 - b)."""
    zero = arith.constant(adaptor.lhs.type, 0)
    rewriter.replace_op(op, arith.subi(adaptor.lhs, arith.subi(zero, adaptor.rhs)))


def widened(t, body):
    return t.function(body, means=function(body).replace("i32", "i64"))


@case(Help.ADD_A_SET)
def a_set_is_missing(t):
    sets = ["func-to-llvm", "arith-to-llvm"] if t.fix else ["func-to-llvm"]
    module = t.function(ADD, runs=False)
    report = full(module, llvm_target(), lathe.conversion_patterns(*sets))
    assert lathe.jit(module).call("f", 3, -5) == -2
    return report


@case(Help.ADD_A_SET)
def a_set_for_types_is_missing(t):
    converter = mapping(i32="i64")
    sets = ["function-types", "return-types"] if t.fix else ["function-types"]
    patterns = [
        becomes(arith.AddIOp, arith.AddIOp, converter),
        lathe.conversion_patterns(*sets, type_converter=converter),
    ]
    return full(widened(t, ADD), typed_target(converter), patterns)


@case(Help.ADD_A_PATTERN, Help.OR_MAKE_IT_LEGAL)
def a_pattern_is_missing(t):
    target, patterns = lathe.ConversionTarget(), []
    target.add_legal_dialect("arith", "builtin", "func")
    if t.fix is Help.OR_MAKE_IT_LEGAL:
        target.add_legal_op("math.absi")
    elif t.fix:

        @lathe.conversion_pattern("math.absi")
        def expand(op, adaptor, rewriter):
            value = adaptor.operand
            rewriter.replace_op(op, arith.maxsi(value, arith.subi(arith.constant(value.type, 0), value)))

        patterns.append(expand)
    return full(t.function("%r = math.absi %a : i32"), target, patterns)


@case(Help.OR_MAKE_UNKNOWN_LEGAL)
def a_pattern_makes_unknown_ops(t):
    return partial(t.function(ADD), without("arith.addi", unknown_is_legal=bool(t.fix)), [on_addi(subtract)])


@case(Help.REPLACE_THE_ROOT)
def the_users_are_rewired_and_the_root_stays(t):
    def rewire(op, adaptor, rewriter):
        new = arith.shli(adaptor.lhs, arith.constant(adaptor.lhs.type, 1))
        rewriter.replace_op(op, new) if t.fix else rewriter.replace_all_uses_with(op.result, new)

    return full(t.function("%r = arith.addi %a, %a : i32"), without("arith.addi"), [on_addi(rewire)])


@case(Help.REPLACE_THE_ILLEGAL)
def an_illegal_op_is_only_updated(t):
    def update(op, adaptor, rewriter):
        if t.fix:
            return subtract(op, adaptor, rewriter)
        with rewriter.modify_in_place(op):
            op.attributes["lowered"] = ir.UnitAttr.get()

    return full(t.function(ADD), without("arith.addi"), [on_addi(update)])


@case(Help.ADD_A_CONVERSION)
def a_type_has_no_conversion(t):
    converter = lathe.TypeConverter()
    if t.fix:
        converter.add_conversion(lambda t: t)
    converter.add_conversion(lambda t: ir.F32Type.get() if isinstance(t, ir.F16Type) else None)
    return full(t.function(ADD), without("arith.addi"), [on_addi(subtract, converter)])


@case(Help.TAKE_SEVERAL_VALUES)
def a_pattern_of_mlir_gets_two_halves(t):
    converter, i32 = lathe.LLVMTypeConverter(), ir.IntegerType.get_signless(32)
    converter.add_conversion(lambda t: [i32, i32] if str(t) == "i64" else None)

    @converter.add_target_materialization
    def split(types, inputs):
        high = arith.shrui(inputs[0], arith.constant(inputs[0].type, 32))
        return [arith.trunci(i32, inputs[0]), arith.trunci(i32, high)]

    @converter.add_source_materialization
    def join(type, inputs):
        low, high = (arith.extui(type, each) for each in inputs)
        return arith.ori(low, arith.shli(high, arith.constant(type, 32)))

    @lathe.conversion_pattern(arith.XOrIOp, converter)
    def by_halves(op, adaptor, rewriter):
        rewriter.replace_op_with_multiple(op, [list(map(arith.xori, adaptor.lhs, adaptor.rhs))])

    target = lathe.ConversionTarget()
    target.add_dynamically_legal_op(arith.XOrIOp, converter.is_legal)
    patterns = [lathe.conversion_patterns("arith-to-llvm", type_converter=converter)]
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    module = t.function("%r = arith.xori %a, %b : i64", "%a: i64, %b: i64", "i64")
    return full(module, target, [*patterns, by_halves] if t.fix else patterns)


@case(Help.COVER_THE_CASE, Help.OR_ACCEPT_THE_OP, Help.GIVE_A_REASON)
def the_only_pattern_declines(t):
    def double(op, adaptor, rewriter):
        if op.lhs == op.rhs:
            rewriter.replace_op(op, arith.shli(adaptor.lhs, arith.constant(op.lhs.type, 1)))
        elif t.fix is Help.GIVE_A_REASON:
            return rewriter.no_match("the operands differ")

    target, patterns = without("arith.addi"), [on_addi(double)]
    if t.fix is Help.OR_ACCEPT_THE_OP:
        target.add_dynamically_legal_op(arith.AddIOp, lambda op: op.lhs != op.rhs)
    elif t.fix:
        patterns.insert(0, on_addi(subtract))
    report = full(t.function(ADD), target, patterns, trace=True)
    reasons = [row.detail for row in report.trace.legalization]
    assert ("the operands differ" in reasons) == (t.fix is Help.GIVE_A_REASON)
    return report


def rounds(t, target, last):
    """An add with a counter is rebuilt with one less, and `last` rewrites it at 0."""

    def step(op, adaptor, rewriter):
        left = op.attributes["left"].value
        if not left or t.fix is Help.MAKE_ANOTHER_OP:
            return last(op, adaptor, rewriter)
        new = arith.AddIOp(adaptor.lhs, adaptor.rhs)
        new.attributes["left"] = number(0 if t.fix is Help.MAKE_A_LEGAL_ONE else left - 1)
        rewriter.replace_op(op, new)

    if t.fix is Help.OR_ACCEPT_THIS_ONE:
        target.add_dynamically_legal_op(arith.AddIOp, lambda op: op.attributes["left"].value < 3)
    pattern = on_addi(step, has_bounded_rewrite_recursion=t.fix is Help.ALLOW_RECURSION)
    return full(t.function("%r = arith.addi %a, %b {left = 3} : i32"), target, [pattern])


@case(Help.MAKE_A_LEGAL_ONE, Help.OR_ACCEPT_THIS_ONE, Help.ALLOW_RECURSION)
def a_pattern_needs_several_rounds(t):
    target = lathe.ConversionTarget()
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    target.add_dynamically_legal_op(arith.AddIOp, lambda op: not op.attributes["left"].value)
    return rounds(t, target, None)


@case(Help.MAKE_ANOTHER_OP, Help.OR_ACCEPT_THIS_ONE, Help.ALLOW_RECURSION)
def a_pattern_makes_its_own_illegal_root(t):
    return rounds(t, without("arith.addi"), subtract)


@case(Help.ACCEPT_WHAT_IT_MAKES)
def an_op_whose_types_change_is_always_illegal(t):
    converter = mapping(i32="i64")
    target = typed_target(converter)
    if not t.fix:
        target.add_illegal_op("func.return")
    return full(widened(t, ADD), target, [on_addi(subtract, converter), structure(converter)])


@case(Help.ASK_ONLY_THE_SIGNATURE)
def a_function_must_have_new_types_in_all_its_blocks(t):
    converter = mapping(i32="i64")
    target = typed_target(converter)
    if not t.fix:
        target.add_dynamically_legal_op("func.func", lambda op: converter.is_legal(op.regions))
    return full(widened(t, "cf.br ^end(%a : i32)\n^end(%r: i32):"), target, [structure(converter)])


@case(Help.MAKE_THE_TERMINATOR_LEGAL, Help.OR_CONVERT_IN_STAGES)
def a_parallel_loop_leaves_a_yield(t):
    body = """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        scf.parallel (%i) = (%c0) to (%c2) step (%c1) { memref.store %a, %m[%i] : memref<2xi32> }
        %r = memref.load %m[%c1] : memref<2xi32>"""
    arguments = "%a: i32, %m: memref<2xi32>"
    means = function(
        body.replace("parallel (%i) = (%c0) to (%c2) step (%c1)", "for %i = %c0 to %c2 step %c1"), arguments
    )
    module, target = t.function(body, arguments, means=means), lathe.ConversionTarget()
    target.add_legal_dialect("arith", "builtin", "cf", "func", "memref")
    patterns = lathe.conversion_patterns("scf-to-cf")
    if t.fix is Help.MAKE_THE_TERMINATOR_LEGAL:
        target.add_legal_op("scf.yield")
    elif t.fix:
        partial(module, without("scf.parallel"), patterns)
    report = full(module, target, patterns)
    assert not any(name.startswith("scf") for name in names(module))
    return report


@case(Help.MATERIALIZE_LEGAL_OPS)
def a_materialization_builds_an_illegal_op(t):
    converter = mapping(i32="i64")
    extend = arith.extui if t.fix else arith.extsi
    converter.add_target_materialization(lambda type, inputs: extend(type, inputs[0]))
    converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
    return full(t.function(ADD), without("arith.addi", "arith.extsi"), [on_addi(subtract, converter)])


@case(Help.UPDATE_IT_TOO)
def a_legal_op_is_made_illegal_by_its_neighbour(t):
    """The target wants a mark on each product of a difference."""

    def lower(op, adaptor, rewriter):
        if t.fix:
            with rewriter.modify_in_place(user := find(t.module, "arith.muli")):
                user.attributes["marked"] = ir.UnitAttr.get()
        subtract(op, adaptor, rewriter)

    target = without("arith.addi")
    target.add_dynamically_legal_op(
        arith.MulIOp, lambda op: "marked" in op.attributes or not isinstance(op.lhs.owner, arith.SubIOp)
    )
    return full(t.function(ADD_THEN_MUL), target, [on_addi(lower)])


@case(Help.MEND_THE_PATTERN)
def a_conversion_pattern_makes_an_invalid_op(t):
    def shift(op, adaptor, rewriter):
        operands = [adaptor.lhs, arith.constant(op.lhs.type, 1)] if t.fix else [adaptor.lhs]
        rewriter.replace_op(op, rewriter.create("arith.shli", operands, [op.result.type]))

    return full(t.function("%r = arith.addi %a, %a : i32"), without("arith.addi"), [on_addi(shift)])


IF_IN_AFFINE = function(
    """%c = arith.cmpi slt, %a, %b : i32
    affine.for %i = 0 to 4 { scf.if %c { memref.store %a, %m[] : memref<i32> } }
    %r = memref.load %m[] : memref<i32>""",
    "%a: i32, %b: i32, %m: memref<i32>",
)


@case(Help.LOWER_AROUND_IT_FIRST)
def branches_in_an_affine_loop(t):
    module = t.parse(IF_IN_AFFINE)
    if t.fix:
        full(module, without("affine.for", "affine.yield"), lathe.conversion_patterns("affine-to-standard"))
    return full(module, without("scf.if", "scf.for"), lathe.conversion_patterns("scf-to-cf"))


@case(Help.OR_MAKE_IT_ILLEGAL)
def a_terminator_outlives_its_loop(t):
    target = without("affine.for", *["affine.yield"] * bool(t.fix))
    return full(t.parse(IF_IN_AFFINE), target, lathe.conversion_patterns("affine-to-standard"))


@case(Help.INSERT_BEFORE)
def a_replacement_comes_after_a_converted_user(t):
    def late(op, adaptor, rewriter):
        with rewriter.insert_before(op) if t.fix else rewriter.insert_after(find(t.module, "arith.muli")):
            subtract(op, adaptor, rewriter)

    @lathe.conversion_pattern(arith.MulIOp)
    def extended(op, adaptor, rewriter):
        rewriter.replace_op(op, arith.MulSIExtendedOp(adaptor.lhs, adaptor.rhs).low)

    return full(t.function(ADD_THEN_MUL), without("arith.addi", "arith.muli"), [on_addi(late), extended])
