"""Casts that stay."""

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from advice_cases import case
from advice_cases.conversions import full, partial
from converting import mapping, without
from mlir_lathe.findings.advice import Help


def widening(t, *sides):
    """A converter with the materializations for `sides`, and with both if that is the fix."""
    converter = mapping(i32="i64")
    if "source" in sides or t.fix is Help.OR_MATERIALIZE:
        converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
    if "target" in sides or t.fix is Help.OR_MATERIALIZE:
        converter.add_target_materialization(lambda type, inputs: arith.extsi(type, inputs[0]))
    return converter


def typed(converter, *ops):
    """Only `ops` need new types."""
    target = lathe.ConversionTarget()
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    for op in ops:
        target.add_dynamically_legal_op(op, converter.is_legal)
    return target


def retype(name, converter):
    @lathe.conversion_pattern(name, converter, name=f"retype {name}")
    def rebuild(op, adaptor, rewriter):
        rewriter.replace_op(
            op, rewriter.create(name, adaptor.flat_operands, converter.convert_types(op.results))
        )

    return rebuild


def no_truncation(converter):
    @lathe.conversion_pattern(arith.TruncIOp, converter)
    def forward(op, adaptor, rewriter):
        rewriter.replace_op(op, adaptor.operands[0])

    return forward


def use_wide(converter):
    """The function ends in an `arith.extui` from i32, which becomes a mask."""

    @lathe.conversion_pattern(arith.ExtUIOp, converter)
    def mask(op, adaptor, rewriter):
        (value,) = adaptor.operands
        rewriter.replace_op(op, arith.andi(value, arith.constant(value.type, 2**32 - 1)))

    return mask


def wide_function(t, *lines):
    """Its signature needs no converting. `lines` get from the i32 `%x` to `%y`."""
    body = "\n".join(["%x = arith.trunci %a : i64 to i32", *lines, "%r = arith.extui %y : i32 to i64"])
    return t.function(body, "%a: i64", "i64")


@case(Help.CONVERT_THE_USER, Help.OR_MATERIALIZE)
def a_user_is_not_converted(t):
    converter = widening(t)
    target = typed(converter, "arith.trunci", "arith.addi")
    patterns = [no_truncation(converter), retype("arith.addi", converter)]
    if t.fix is Help.CONVERT_THE_USER:
        target.add_dynamically_legal_op("arith.extui", converter.is_legal)
        patterns.append(use_wide(converter))
    return full(wide_function(t, "%y = arith.addi %x, %x : i32"), target, patterns)


@case(Help.CONVERT_THE_PRODUCER, Help.OR_MATERIALIZE)
def a_producer_is_not_converted(t):
    converter = widening(t)
    target, patterns = typed(converter, "arith.trunci", "arith.extui"), [use_wide(converter)]
    if t.fix is Help.CONVERT_THE_PRODUCER:
        patterns.append(no_truncation(converter))
    else:
        target.add_legal_op("arith.trunci")
    target.add_dynamically_legal_op("arith.addi", converter.is_legal)
    return full(
        wide_function(t, "%y = arith.addi %x, %x : i32"), target, [*patterns, retype("arith.addi", converter)]
    )


@case(Help.READ_THE_ADAPTOR, Help.OR_MATERIALIZE)
def a_pattern_reads_the_old_operands(t):
    converter = widening(t)

    @lathe.conversion_pattern(arith.ExtUIOp, converter)
    def careless(op, adaptor, rewriter):
        if t.fix is Help.READ_THE_ADAPTOR:
            return use_wide(converter)(op, adaptor, rewriter)
        wide = arith.extsi(op.result.type, op.operands[0])
        rewriter.replace_op(op, arith.andi(wide, arith.constant(wide.type, 2**32 - 1)))

    target = typed(converter, "arith.trunci", "arith.addi", "arith.extui")
    patterns = [no_truncation(converter), retype("arith.addi", converter), careless]
    return full(wide_function(t, "%y = arith.addi %x, %x : i32"), target, patterns)


@case(Help.GIVE_THE_NEW_TYPE, Help.OR_MATERIALIZE)
def a_pattern_keeps_the_old_type(t):
    converter = widening(t)

    @lathe.conversion_pattern(arith.SubIOp, converter)
    def zero(op, adaptor, rewriter):
        type = converter.convert_type(op.result.type) if t.fix is Help.GIVE_THE_NEW_TYPE else op.result.type
        rewriter.replace_op(op, arith.constant(type, 0))

    target = typed(converter, "arith.trunci", "arith.subi", "arith.extui")
    module, never = (
        wide_function(t, "%y = arith.subi %x, %x : i32"),
        lathe.ConversionConfig(folding_mode="never"),
    )
    return full(module, target, [no_truncation(converter), zero, use_wide(converter)], never)


@case(Help.REPLACE_EACH_RESULT)
def a_result_is_forgotten(t):
    @lathe.conversion_pattern(arith.AddUIExtendedOp)
    def split(op, adaptor, rewriter):
        total = arith.addi(adaptor.lhs, adaptor.rhs)
        if t.fix:
            return rewriter.replace_op(op, [total, arith.cmpi(arith.CmpIPredicate.ult, total, adaptor.lhs)])
        rewriter.replace_all_uses_with(op.sum, total)
        rewriter.erase_op(op)

    body = "%sum, %carry = arith.addui_extended %a, %b : i32, i1\n%r = arith.select %carry, %sum, %a : i32"
    return full(t.function(body), without("arith.addui_extended"), [split])


@case(Help.CONVERT_THE_SIGNATURE, Help.OR_MATERIALIZE)
def a_signature_keeps_its_types(t):
    converter = widening(t, "source")
    target, patterns = typed(converter, "arith.addi"), [retype("arith.addi", converter)]
    source = """func.func @f(%a: i32, %b: i32) -> i32 {
          %0 = arith.addi %a, %b : i32
          cf.br ^end(%0 : i32)
        ^end(%r: i32):
          return %r : i32
        }"""
    if t.fix is not Help.CONVERT_THE_SIGNATURE:
        return full(t.parse(source), target, patterns)
    target.add_dynamically_legal_op("func.func", lambda op: converter.is_signature_legal(op.type))
    for name in "func.call", "func.return", "cf.br":
        target.add_dynamically_legal_op(name, converter.is_legal)
    patterns.append(
        lathe.conversion_patterns(
            "function-types", "call-types", "return-types", "branch-types", type_converter=converter
        )
    )
    return full(t.parse(source, means=source.replace("i32", "i64")), target, patterns)


def through(t, converter, target, patterns, *lines):
    """`lines` carry the value through a block argument, for an add that is converted."""
    for name in "arith.trunci", "arith.addi", "arith.extui":
        target.add_dynamically_legal_op(name, converter.is_legal)
    patterns = [no_truncation(converter), retype("arith.addi", converter), use_wide(converter), *patterns]
    return full(wide_function(t, *lines), target, patterns)


@case(Help.CONVERT_THE_BRANCHES, Help.OR_MATERIALIZE)
def an_inner_block_keeps_its_types(t):
    converter, fixed = widening(t), t.fix is Help.CONVERT_THE_BRANCHES
    target = typed(converter, *["cf.br"] * fixed)
    patterns = [lathe.conversion_patterns("branch-types", type_converter=converter)] * fixed
    converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
    lines = "cf.br ^next(%x : i32)", "^next(%p: i32):", "%y = arith.addi %p, %p : i32"
    return through(t, converter, target, patterns, *lines)


@case(Help.CONVERT_THE_LOOP, Help.OR_MATERIALIZE)
def a_loop_keeps_its_types(t):
    converter, fixed = widening(t, "source"), t.fix is Help.CONVERT_THE_LOOP
    target = typed(converter, *["scf.for", "scf.yield"] * fixed)
    patterns = [lathe.conversion_patterns("scf-types", type_converter=converter)] * fixed
    converter.add_target_materialization(
        lambda type, inputs: None if isinstance(inputs[0], ir.BlockArgument) else arith.extsi(type, inputs[0])
    )
    loop = """%c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %y = scf.for %i = %c1 to %c4 step %c1 iter_args(%p = %x) -> i32 {
          %q = arith.addi %p, %p : i32
          scf.yield %q : i32
        }"""
    return through(t, converter, target, patterns, loop)


def scoped(t, converter, target, patterns):
    """`scope.let` binds its operand to the argument of its block, and `scope.is` gives its result."""

    class Scope(lathe.Dialect, name="scope"): ...

    class Let(Scope.Operation, name="let"):
        value: lathe.Operand[ir.Type]
        result: lathe.Result[ir.Type]
        body: ir.Region

    class Is(Scope.Operation, name="is", traits=[lathe.Terminator]):
        value: lathe.Operand[ir.Type]

    @lathe.pattern(Let)
    def inline(op, rewriter):
        end = op.body.blocks[0].operations[-1]
        rewriter.inline_block_before(op.body.blocks[0], op, [op.value])
        rewriter.replace_op(op, end.value)
        rewriter.erase_op(end)

    Scope.load()
    t.lowering = lambda module: lathe.apply_patterns_greedily(module, [inline])
    let = """%y = "scope.let"(%x) ({ ^body(%p: i32):
          %q = arith.addi %p, %p : i32
          "scope.is"(%q) : (i32) -> ()
        }) : (i32) -> i32"""
    return through(t, converter, target, patterns, let)


def convert_let(converter, with_region):
    @lathe.conversion_pattern("scope.let", converter)
    def let(op, adaptor, rewriter):
        new = rewriter.create("scope.let", adaptor.operands, converter.convert_types(op.results), regions=1)
        rewriter.inline_region_before(op.body, new.body)
        if with_region:
            rewriter.convert_region_types(new.body, converter)
        rewriter.replace_op(op, new)

    return [let, retype("scope.is", converter)]


@case(Help.CONVERT_THE_ARGUMENTS)
def a_region_keeps_its_types(t):
    converter = widening(t, "source")
    converter.add_target_materialization(
        lambda type, inputs: None if isinstance(inputs[0], ir.BlockArgument) else arith.extsi(type, inputs[0])
    )
    target = typed(converter)
    if not t.fix:
        return scoped(t, converter, target, [])
    target.add_dynamically_legal_op("scope.let", lambda op: converter.is_legal(op.regions))
    target.add_dynamically_legal_op("scope.is", converter.is_legal)
    return scoped(t, converter, target, convert_let(converter, with_region=True))


@case(Help.CONVERT_THE_REGION)
def a_pattern_forgets_the_region(t):
    converter = widening(t)
    target = typed(converter, "scope.let", "scope.is")
    return scoped(t, converter, target, convert_let(converter, with_region=bool(t.fix)))


def lowered(t, *sets):
    module = t.function(
        "%i = arith.addi %a, %b : index\n%r = index.mul %i, %b", "%a: index, %b: index", "index", runs=False
    )
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    partial(module, target, lathe.conversion_patterns("func-to-llvm", *sets))
    return module


@case(Help.CONVERT_THE_REST, Help.WITH_A_SET)
def a_dialect_is_not_lowered(t):
    module = lowered(t, "arith-to-llvm", *["index-to-llvm"] * bool(t.fix))
    casts = lathe.reconcile_unrealized_casts(module)
    if t.fix:
        assert (casts, lathe.jit(module).call("f", 3, 4)) == ([], 28)
    return casts


@case(Help.CONVERT_ONE_SIDE)
def a_conversion_stops_half_way(t):
    converter, config = widening(t), lathe.ConversionConfig(build_materializations=False)
    module, target = (
        wide_function(t, "%y = arith.addi %x, %x : i32"),
        typed(converter, "arith.trunci", "arith.addi"),
    )
    full(module, target, [no_truncation(converter), retype("arith.addi", converter)], config)
    if t.fix:
        full(module, typed(converter, "arith.extui"), [use_wide(converter)], config)
    return lathe.reconcile_unrealized_casts(module)
