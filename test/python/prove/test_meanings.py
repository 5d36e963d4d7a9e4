"""The table of meanings, against compiled code and against Python's integers."""

import itertools
import math
import random
from typing import NamedTuple

import pytest
from mlir import ir
from mlir.dialects import arith, index
from mlir.dialects import math as math_dialect

import mlir_lathe as lathe
from mlir_lathe.prove.element import Choices, Lane, Op, from_bits, term_of
from mlir_lathe.prove.floats import FORMATS
from mlir_lathe.prove.meanings import INEXACT, MEANINGS
from mlir_lathe.prove.program import Sort
from mlir_lathe.prove.reader import Reader, read_elements
from mlir_lathe.prove.settings import FASTMATH, ROUNDING, WIDTH
from mlir_lathe.prove.terms import Deadline, Solver, Terms

INTEGERS = ["i1", "i5", "i16", "i32", "i64", "i72", "index"]
OPAQUE = {f"math.{name}" for names in INEXACT.values() for name in names.split()}
EXACT = sorted(MEANINGS.keys() - OPAQUE)
WORD = 2**64


class Case(NamedTuple):
    name: str
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    attributes: str = ""

    def op(self):
        operands = ", ".join(f"%x{i}" for i in range(len(self.takes)))
        types = f"({', '.join(self.takes)}) -> ({', '.join(self.gives)})"
        return f'%r:{len(self.gives)} = "{self.name}"({operands}) {{{self.attributes}}} : {types}'

    def function(self):
        arguments = ", ".join(f"%x{i}: {type}" for i, type in enumerate(self.takes))
        return f"func.func @f({arguments}) {{ {self.op()} return }}"

    def on_words(self):
        """The op, between the bits of its operands and of its results, each in two words."""
        lines = ["%k = arith.constant 64 : i128"]
        for i, type in enumerate(self.takes):
            lines += [
                f"%l{i} = arith.extui %low{i} : i64 to i128  %h{i} = arith.extui %high{i} : i64 to i128",
                f"%s{i} = arith.shli %h{i}, %k : i128  %w{i} = arith.ori %s{i}, %l{i} : i128",
                f"%n{i} = arith.trunci %w{i} : i128 to i{width(type)}",
                f"%x{i} = {recast(type)} %n{i} : i{width(type)} to {type}",
            ]
        lines.append(self.op())
        for i, type in enumerate(self.gives):
            lines += [
                f"%b{i} = {recast(type)} %r#{i} : {type} to i{width(type)}",
                f"%e{i} = arith.extui %b{i} : i{width(type)} to i128  %t{i} = arith.shrui %e{i}, %k : i128",
                f"%rl{i} = arith.trunci %e{i} : i128 to i64  %rh{i} = arith.trunci %t{i} : i128 to i64",
            ]
        results = ", ".join(f"%rl{i}, %rh{i}" for i in range(len(self.gives)))
        return "\n".join([*lines, f"scf.yield {results} : {', '.join(['i64, i64'] * len(self.gives))}"])


def compile_cases(cases):
    """One function for all, whose first argument picks the case."""
    takes, gives = len(cases[0].takes), 2 * len(cases[0].gives)
    arguments = "".join(f", %low{i}: i64, %high{i}: i64" for i in range(takes))
    types = ", ".join(["i64"] * gives)
    arms = [f"case {i} {{ {case.on_words()} }}" for i, case in enumerate(cases[1:], 1)]
    text = f"""func.func @f(%case: index{arguments}) -> ({types}) {{
        %all:{gives} = scf.index_switch %case -> {types} {" ".join(arms)} default {{ {cases[0].on_words()} }}
        return {", ".join(f"%all#{i}" for i in range(gives))} : {types} }}"""
    # MLIR has no lowering for these two, so LLVM's test for the same classes stands in.
    for name, classes in (("math.isinf", 0x204), ("math.isnormal", 0x108)):
        text = text.replace(f'"{name}"(%x0) {{}}', f'"llvm.intr.is.fpclass"(%x0) {{bit = {classes} : i32}}')
    lowering = "arith-expand{include-f8e8m0}" if "scaling" in text else None
    return lathe.jit(ir.Module.parse(text), lowering=lowering, opt_level=0)


NOT_LOWERED = {("math.ipowi", "index"), ("arith.addui_extended", "index")}


def is_miscompiled(case, row):
    """Where MLIR's or LLVM's lowering is itself at fault."""
    return row and {
        "arith.floordivsi": case.takes == ("i72", "i72"),  # Its -1 has only 64 bits.
        "index.ceildivs": row[0] == 2**63 or row == (2**63 - 1, WORD - 1),  # It overflows on the way.
        "index.floordivs": row == (2**63 + 1, WORD - 1),
        "arith.sitofp": case.gives == ("bf16",) and row[0] >= 2**24,  # It rounds to f32 first.
        "arith.uitofp": case.gives == ("bf16",) and row[0] >= 2**24,
    }.get(case.name)


def run_instead(case, row):
    """The bits that the op's twin in `arith` gives, or else its folder."""
    if case.name.startswith("index."):
        twin = compile_cases([case._replace(name=f"{case.name.replace('index', 'arith')}i")])
        return [twin.call("f", 0, row[0], 0, row[1], 0)[0] % WORD]
    lines = [f"%x{i} = arith.constant {bits} : {case.takes[i]}" for i, bits in enumerate(row)]
    lines += [case.op(), f"return %r#0 : {case.gives[0]}"]
    module = ir.Module.parse(f"func.func @f() -> {case.gives[0]} {{ {' '.join(lines)} }}")
    lathe.canonicalize(module)
    constant, _ = module.body.operations[0].entry_block
    return read_elements(constant.attributes["value"], Sort.of(constant.result.type))


def width(type):
    return 64 if type == "index" else int(type.lstrip("bfi"))


def recast(type):
    return "arith.index_cast" if type == "index" else "arith.bitcast"


def cases_of(name):
    """The op at each choice of types that verifies, with each predicate."""
    takes, _, gives = MEANINGS[name].signature.partition(">")
    letters = sorted(set(filter(str.isupper, takes + gives)))
    choices = [""]
    for setting in MEANINGS[name].settings:
        if setting.required:
            choices = [f"{setting.attribute} = {setting.to_attribute(n)}" for n in range(setting.count)]
    usual = [*FORMATS] if FASTMATH in MEANINGS[name].settings else [*INTEGERS, *FORMATS]
    for types in itertools.product(usual, repeat=len(letters)):
        type_of = {"i": "index", "b": "i1", **dict(zip(letters, types, strict=True))}
        for attributes in choices:
            case = Case(name, tuple(map(type_of.get, takes)), tuple(map(type_of.get, gives)), attributes)
            try:
                ir.Module.parse(case.function())
            except ir.MLIRError:
                break
            yield case


def edges(type):
    half = 1 << width(type) - 1
    if type not in FORMATS:
        numbers = (0, 1, -1, 2, -2, 3, -7, half, half - 1, half + 1, width(type) - 1, 257, 2**24 + 2**16 + 1)
        return sorted({number % (2 * half) for number in numbers})
    format = FORMATS[type]
    numbers = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 16.0, 128.0, 256.0, math.inf, math.nan]
    smallest_normal = 1 << format.fraction
    bits = [
        *map(format.encode, numbers),
        1,
        smallest_normal - 1,
        smallest_normal,
        format.encode(math.inf) - 1,
    ]
    return bits + [half + positive for positive in bits]


def inputs_for(case, count):
    """Edge values, and seeded numbers both near and far from each other."""
    seeded = random.Random(str(case))

    def near(type):
        if type not in FORMATS:
            return (
                seeded.choice([1, -1]) * seeded.getrandbits(seeded.randint(1, width(type))) % 2 ** width(type)
            )
        format = FORMATS[type]
        exponent = format.bias + seeded.randint(-3, 9)
        return (seeded.getrandbits(1) << format.exponent | exponent) << format.fraction | seeded.getrandbits(
            format.fraction
        )

    rows = list(itertools.product(*map(edges, case.takes)))
    rows = rows if len(rows) <= 2 * count else seeded.sample(rows, 2 * count)
    if len(case.takes) == 2 and len(set(case.takes)) == 1:
        half = 1 << width(case.takes[0]) - 1
        rows += [(0, 0), (0, half), (half, 0), (half, half), (half, 2 * half - 1), (1, 1)]
    for _ in range(count // 2):
        rows += [tuple(map(near, case.takes)), tuple(seeded.getrandbits(width(type)) for type in case.takes)]
    if "scaling" in case.name:
        scales = [FORMATS[case.takes[1]].encode(scale) for scale in (0.25, 1.0, 1024.0)]
        rows = [(row[0], seeded.choice(scales)) for row in rows[::2]]
    return list(dict.fromkeys(rows))


class Table:
    """What the table says of one op on given bits."""

    def __init__(self, case):
        module = ir.Module.parse(case.function())
        self.node = Reader().read(module.body.operations[0].operation).blocks[0].nodes[0]
        self.terms = Terms()
        self.solver = Solver(self.terms)

    def run(self, row, poison=()):
        terms = self.terms
        settings = {setting: terms.number(n, WIDTH) for setting, n in self.node.settings.items()}
        choices = Choices(terms)
        operands = [
            Lane(from_bits(register.sort, terms.number(bits, register.sort.width)), terms.truth(i in poison))
            for i, (register, bits) in enumerate(zip(self.node.operands, row, strict=True))
        ]
        op = Op(self.node, settings, operands, choices)
        self.lanes = op.run(MEANINGS[self.node.name].compute)
        assert self.solver.satisfiable(Deadline(60))
        for kind, causes in (("undefined", op.undefined), ("vague", op.vague)):
            if any(self.solver.number(cause.condition) for cause in causes):
                return kind
        if self.solver.number(self.lanes[0].poison):
            return "poison"
        self.may_choose = bool(choices.made)
        return [self.solver.number(lane.term) for lane in self.lanes]

    def allows(self, results):
        sorts = [register.sort for register in self.node.results]
        wanted = [
            term_of(from_bits(s, self.terms.number(n, s.width))) for s, n in zip(sorts, results, strict=True)
        ]
        same = self.terms.all(lane.term.eq(term) for lane, term in zip(self.lanes, wanted, strict=True))
        if self.may_choose:
            return self.solver.satisfiable(Deadline(60), same)
        return self.solver.number(same)


def test_the_table_has_every_op_of_its_dialects():
    classes = [member for module in (arith, index, math_dialect) for member in vars(module).values()]
    names = {member.OPERATION_NAME for member in classes if hasattr(member, "OPERATION_NAME")}
    constants = {"arith.constant", "index.constant", "index.bool.constant"}
    assert names - constants - {"math.sincos"} == MEANINGS.keys()


@pytest.mark.parametrize("name", EXACT)
def test_the_solver_computes_what_compiled_code_does(name, context):
    cases = [case for case in cases_of(name) if (name, case.gives[0]) not in NOT_LOWERED]
    program = compile_cases(cases)
    compared, wrong = set(), []
    for i, case in enumerate(cases):
        table = Table(case)
        for row in inputs_for(case, count=6 if len(cases) > 12 else 16):
            if isinstance(expected := table.run(row), str):
                continue
            if is_miscompiled(case, row):
                results = run_instead(case, row)
            else:
                words = program.call("f", i, *(word for bits in row for word in (bits % WORD, bits // WORD)))
                results = [
                    low % WORD + high % WORD * WORD for low, high in zip(words[::2], words[1::2], strict=True)
                ]
            compared.add(case)
            if not table.allows(results):
                wrong.append((case, [*map(hex, row)], [*map(hex, expected)], [*map(hex, results)]))
    assert wrong == []
    assert compared == set(cases) != set()


@pytest.mark.parametrize("mode", range(ROUNDING.count), ids=ROUNDING.names)
@pytest.mark.parametrize(
    "types", [("f32", "bf16"), ("f64", "bf16"), ("f32", "f16"), ("f64", "f32")], ids="-".join
)
def test_each_rounding_mode(mode, types, context):
    """Compiled code takes its mode from the processor, so these are worked out in Python."""
    wide, narrow = (FORMATS[type] for type in types)
    table = Table(Case("arith.truncf", types[:1], types[1:], f"roundingmode = {mode} : i32"))
    step = 2.0**-narrow.fraction
    for steps, sign in itertools.product([0, 0.25, 0.5, 0.75, 1, 1.5, 0.5 + 2.0**-10], [1, -1]):
        nearest_away = math.copysign(math.floor(steps + 0.5), sign)
        signed = sign * steps
        whole = [round(signed), math.floor(signed), math.ceil(signed), math.trunc(signed), nearest_away][mode]
        expected = narrow.encode(sign + whole * step) << narrow.padding
        assert table.run([wide.encode(sign + signed * step)]) == [expected]


def signed(bits):
    return bits - 8 * (bits >= 4)


def overflows(a, b):
    return (signed(a), b) == (-4, 7)


# On i3: when each op is undefined, and else when it is poison.
TROUBLE = {
    ("addi", "nsw"): (None, lambda a, b: not -4 <= signed(a) + signed(b) < 4),
    ("addi", "nuw"): (None, lambda a, b: a + b > 7),
    ("subi", "nsw"): (None, lambda a, b: not -4 <= signed(a) - signed(b) < 4),
    ("subi", "nuw"): (None, lambda a, b: a < b),
    ("muli", ""): (None, None),
    ("muli", "nsw"): (None, lambda a, b: not -4 <= signed(a) * signed(b) < 4),
    ("muli", "nuw"): (None, lambda a, b: a * b > 7),
    ("shli", ""): (None, lambda a, b: b > 2),
    ("shli", "nsw"): (None, lambda a, b: b > 2 or not -4 <= signed(a) << b < 4),
    ("shli", "nuw"): (None, lambda a, b: b > 2 or a << b > 7),
    ("shrui", ""): (None, lambda a, b: b > 2),
    ("shrui", "exact"): (None, lambda a, b: b > 2 or a % 2**b),
    ("shrsi", "exact"): (None, lambda a, b: b > 2 or a % 2**b),
    ("divui", "exact"): (lambda a, b: b == 0, lambda a, b: a % b),
    ("divsi", "exact"): (lambda a, b: b == 0 or overflows(a, b), lambda a, b: signed(a) % signed(b)),
    **{(name, ""): (lambda a, b: b == 0, None) for name in ("divui", "remui", "ceildivui")},
    **{
        (name, ""): (lambda a, b: b == 0 or overflows(a, b), None)
        for name in ("divsi", "remsi", "ceildivsi", "floordivsi")
    },
}


@pytest.mark.parametrize(("name", "flag"), TROUBLE)
def test_poison_and_undefined_behaviour_begin_where_they_should(name, flag, context):
    attribute = {"": "", "exact": "isExact"}.get(flag, f"overflowFlags = #arith.overflow<{flag}>")
    table = Table(Case(f"arith.{name}", ("i3", "i3"), ("i3",), attribute))
    undefined, poison = TROUBLE[name, flag]
    for a, b in itertools.product(range(8), repeat=2):
        expected = (
            "undefined" if undefined and undefined(a, b) else "poison" if poison and poison(a, b) else None
        )
        result = table.run([a, b])
        assert (result if isinstance(result, str) else None) == expected, (a, b)


def half(number):
    return FORMATS["f16"].encode(number)


NSW, NUW = (f"overflowFlags = #arith.overflow<{flag}>" for flag in ("nsw", "nuw"))
NNAN, NINF = (f"fastmath = #arith.fastmath<{flag}>" for flag in ("nnan", "ninf"))


@pytest.mark.parametrize(
    ("case", "fine", "poison"),
    [
        (("trunci", ["i8"], ["i4"], NSW), [[7], [-8]], [[8], [-9]]),
        (("trunci", ["i8"], ["i4"], NUW), [[15]], [[16], [-1]]),
        (("fptosi", ["f16"], ["i8"]), [[127.9], [-128.9]], [[128.0], [-129.0], [math.nan]]),
        (("fptoui", ["f16"], ["i8"]), [[255.5], [-0.9]], [[256.0], [-1.0], [math.nan]]),
        (("fptosi", ["f16"], ["i64"]), [[65504.0], [-65504.0]], [[math.inf], [-math.inf]]),
        (("fptosi", ["f16"], ["i1"]), [[0.5], [-1.5]], [[1.0], [-2.0]]),
        (("mulf", ["f16"] * 2, ["f16"], NNAN), [[math.inf, 1.0]], [[math.inf, 0.0], [math.nan, 1.0]]),
        (("divf", ["f16"] * 2, ["f16"], NINF), [[0.0, 0.0]], [[1.0, 0.0], [1.0, math.inf]]),
        (("cmpf", ["f16"] * 2, ["i1"], f"predicate = 1, {NNAN}"), [[1.0, math.inf]], [[1.0, math.nan]]),
    ],
)
def test_the_limits_of_casts_and_fastmath_flags(case, fine, poison, context):
    table = Table(Case(f"arith.{case[0]}", *case[1:]))
    results = [table.run([half(n) if isinstance(n, float) else n for n in row]) for row in fine + poison]
    assert [result == "poison" for result in results] == [False] * len(fine) + [True] * len(poison)


def test_poison_spreads_but_through_the_arm_that_is_not_chosen(context):
    select = Table(Case("arith.select", ("i1", "i8", "i8"), ("i8",)))
    assert [select.run([1, 5, 6], poison=[i]) for i in range(3)] == ["poison", "poison", [5]]
    assert Table(Case("arith.andi", ("i8", "i8"), ("i8",))).run([0, 0], poison=[1]) == "poison"
    divide = Table(Case("arith.divsi", ("i8", "i8"), ("i8",)))
    assert divide.run([1, 1], poison=[1]) == divide.run([1, -1], poison=[0]) == "undefined"
    assert divide.run([1, 2], poison=[0]) == "poison"
