"""Holds `jit` and the checks' tracking of poison to the prover's table: each op, flag, mode and width."""

import itertools
import math
import random

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe
from meanings import Case, Table
from mlir_lathe.prove.floats import FORMATS
from mlir_lathe.prove.meanings import INEXACT, MEANINGS
from mlir_lathe.prove.settings import FASTMATH
from mlir_lathe.validate.bench import in_child
from mlir_lathe.validate.machine import Machine
from mlir_lathe.validate.monitor import POISON
from mlir_lathe.validate.options import Options
from mlir_lathe.validate.pair import Pair
from mlir_lathe.validate.slices import functions_of

pytestmark = pytest.mark.usefixtures("context")

INTEGERS = ["i1", "i5", "i16", "i32", "i64", "i72", "index"]
OPAQUE = sorted(f"math.{name}" for names in INEXACT.values() for name in names.split())
EXACT = sorted(MEANINGS.keys() - set(OPAQUE))
STRICT_FLAGS = ("none", "nnan", "ninf", "nsz")
"""The other fastmath flags allow any result."""
WORD = 2**64
ROWS_FOR_EACH_OP = 120


def width(type):
    return 64 if type == "index" else int(type.lstrip("bfi"))


def attributes_for(name, seeded):
    """Each predicate, mode and flag. Fastmath flags take turns where there are predicates or modes too."""
    choices = [[]]
    for setting in MEANINGS[name].settings:
        numbers = (
            [FASTMATH.mask([flag]) for flag in STRICT_FLAGS] if setting is FASTMATH else range(setting.count)
        )
        given = [
            [f"{setting.attribute} = {each}"] if (each := setting.to_attribute(n)) else [] for n in numbers
        ]
        choices = [choice + seeded.choice(given) for choice in choices] if len(choices) > 1 else given
    return [", ".join(choice) for choice in choices]


def cases_of(name):
    """The op at each choice of types that verifies."""
    takes, _, gives = MEANINGS[name].signature.partition(">")
    letters, seeded = sorted(set(filter(str.isupper, takes + gives))), random.Random(name)
    usual = [*FORMATS] if FASTMATH in MEANINGS[name].settings else [*INTEGERS, *FORMATS]
    for types in itertools.product(usual, repeat=len(letters)):
        type_of = {"i": "index", "b": "i1", **dict(zip(letters, types, strict=True))}
        for attributes in attributes_for(name, seeded):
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


def hard_inputs(case, seeded):
    """Those at and beside a tie, which show the rounding mode and any second rounding."""
    source, result = case.takes[0] if case.takes else None, FORMATS.get(case.gives[0])
    if case.name == "math.fma":
        # The product has one digit too many, and the least number breaks the tie.
        a, b = 1 + 2.0 ** -(result.fraction // 2), 1 + 2.0 ** -(result.fraction + 1 - result.fraction // 2)
        return [(result.encode(a), result.encode(b), least) for least in (1, 1 + (1 << result.width - 1))]
    if case.name == "math.round":
        return [(result.encode(0.5) - 1,), (result.encode(2.0**result.fraction) + 1,)]
    if case.name == "arith.truncf":
        wide, half = FORMATS[source], 2.0 ** -(result.fraction + 1)
        largest = result.decode(result.encode(math.inf) - 1 << result.padding)
        ties = [
            1 + half,
            1 + 3 * half,
            2.0 ** (1 - result.bias) * half,
            largest * (1 + half / (2 - 2 * half)),
        ]
        return [(wide.encode(seeded.choice([tie, -tie])) + step,) for tie in ties for step in (-1, 0, 1)]
    if case.name.endswith("tofp") and width(source) > result.fraction + 3:
        top = min(width(source) - 2, result.bias)
        tie = (1 << top) + (1 << top - result.fraction - 1)
        return [(sign * (tie + step) % 2 ** width(source),) for sign in (1, -1) for step in (-1, 0, 1)]
    return []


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
    rows += [(0,) * len(case.takes), *hard_inputs(case, seeded)]
    if "scaling" in case.name:
        scales = [FORMATS[case.takes[1]].encode(scale) for scale in (0.25, 1.0, 1024.0)]
        rows = [(row[0], seeded.choice(scales)) for row in rows[::2]]
    return list(dict.fromkeys(rows))


def arm_of(case, on_vectors):
    """The op, between the bits of its operands and of its results as `i128`."""
    shape, lines = "vector<2x1x{}>" if on_vectors else "{}", []
    for i, type in enumerate(case.takes):
        cast = "arith.index_cast" if type == "index" else "arith.bitcast"
        lines.append(f"%n{i} = arith.trunci %w{i} : i128 to i{width(type)}")
        lines.append(f"%{'s' if on_vectors else 'x'}{i} = {cast} %n{i} : i{width(type)} to {type}")
        lines += [f"%x{i} = vector.broadcast %s{i} : {type} to {shape.format(type)}"] * on_vectors
    lines.append(case.op(shape))
    for i, type in enumerate(case.gives):
        cast = "arith.index_cast" if type == "index" else "arith.bitcast"
        lines += [f"%v{i} = vector.extract %r#{i}[1, 0] : {type} from {shape.format(type)}"] * on_vectors
        lines.append(f"%b{i} = {cast} {f'%v{i}' if on_vectors else f'%r#{i}'} : {type} to i{width(type)}")
        lines.append(f"%e{i} = arith.extui %b{i} : i{width(type)} to i128")
    results = range(len(case.gives))
    return "\n".join(
        [*lines, f"scf.yield {', '.join(f'%e{i}' for i in results)} : {', '.join('i128' for _ in results)}"]
    )


def module_of(cases):
    """One function. It takes the number of a case, and for each operand a flag for poison and its bits."""
    takes, gives = range(len(cases[0].takes)), range(len(cases[0].gives))
    seeded = random.Random(cases[0].name)
    has_vectors = not cases[0].name.startswith("index.")
    arms = [arm_of(case, has_vectors and seeded.random() < 0.25) for case in cases]
    unpack = [
        f"""%bits{i} = vector.bitcast %words{i} : vector<2xi64> to vector<1xi128>
        %given{i} = vector.extract %bits{i}[0] : i128 from vector<1xi128>
        %w{i} = arith.select %is_poison{i}, %poison, %given{i} : i128"""
        for i in takes
    ]
    pack = [
        f"""%whole{i} = vector.broadcast %all#{i} : i128 to vector<1xi128>
        %out{i} = vector.bitcast %whole{i} : vector<1xi128> to vector<2xi64>"""
        for i in gives
    ]
    arguments = "".join(f", %is_poison{i}: i1, %words{i}: vector<2xi64>" for i in takes)
    types = ", ".join("vector<2xi64>" for _ in gives)
    return ir.Module.parse(f"""func.func @f(%case: index{arguments}) -> ({types}) {{
      %poison = ub.poison : i128
      {" ".join(unpack)}
      %all:{len(gives)} = scf.index_switch %case -> {", ".join("i128" for _ in gives)}
        {" ".join(f"case {i} {{ {arm} }}" for i, arm in enumerate(arms[1:], 1))} default {{ {arms[0]} }}
      {" ".join(pack)}
      return {", ".join(f"%out{i}" for i in gives)} : {types}
    }}""")


def arguments_of(number, row, poison=()):
    operands = [
        (np.bool_(i in poison), np.uint64([bits % WORD, bits // WORD]).view(np.int64))
        for i, bits in enumerate(row)
    ]
    return [np.int64(number), *itertools.chain(*operands)]


def bits_of(words):
    return int(words[0]) % WORD + int(words[1]) % WORD * WORD


def run_guarded(module, calls):
    """For each call, what a check makes of it: "undefined", "poison" or the bits of the results."""
    function = functions_of(module.operation)["f"]
    piece = function.slice(function, 1)

    def work(bench):
        machine = Machine(piece, bench.world(Pair("f", piece, piece, Options()), piece), is_original=True)
        return machine.run_many([np.array(column) for column in zip(*calls, strict=True)], fuel=10**6)

    faults, results = in_child(work, [piece], seconds=600)
    return [
        "undefined"
        if fault
        else "poison"
        if (results[0].marks[i] & POISON).any()
        else [bits_of(each.values[i]) for each in results]
        for i, fault in enumerate(faults)
    ]


def run_jit(program, arguments):
    try:
        results = program.call("f", *arguments)
    except lathe.UsageError:
        return "undefined"
    return [*map(bits_of, results if isinstance(results, tuple) else [results])]


@pytest.mark.parametrize("name", EXACT)
def test_jit_and_the_checks_give_what_the_table_does(name):
    # The scaling ops have three types each, and round as `truncf` does.
    cases = list(cases_of(name))[:: 7 if "scaling" in name else 1]
    module, seeded = module_of(cases), random.Random(name)
    trials = []
    for number, case in enumerate(cases):
        rows = inputs_for(case, count=max(2, ROWS_FOR_EACH_OP // (3 * len(cases))))
        rows = rows[number % 3 :: 3] if name == "arith.remf" else rows  # The solver is slow on it.
        trials += [(number, row, ()) for row in rows]
        trials += [(number, seeded.choice(rows), (i,)) for i in range(len(case.takes))]
    calls = [arguments_of(*trial) for trial in trials]
    program, tables = lathe.jit(module), [*map(Table, cases)]

    compared, wrong = set(), []
    for (number, row, poison), call, guarded in zip(trials, calls, run_guarded(module, calls), strict=True):
        expected = tables[number].run(row, poison)
        # Machine code shows no poison.
        found = {"the check": guarded} | (
            {} if poison or expected == "poison" else {"jit": run_jit(program, call)}
        )
        for who, outcome in found.items() if expected != "vague" else ():
            is_number = not isinstance(expected, str) and not isinstance(outcome, str)
            if not (tables[number].allows(outcome) if is_number else outcome == expected):
                wrong.append(
                    f"{cases[number].op()} on {[*map(hex, row)]}, poison {poison}: "
                    f"{who} gives {outcome}, not {expected}"
                )
            compared |= {number} if is_number else set()
    assert not wrong, "\n".join(wrong[:10])
    assert len(compared) > 0.9 * len(cases)


@pytest.mark.parametrize("flag", ["nnan", "ninf"])
def test_the_flags_of_an_op_whose_result_is_not_known_exactly(flag):
    names = [name for name in OPAQUE if MEANINGS[name].signature == "T>T"]
    numbers = np.float32([0.5, -2, 0, 1e30, np.inf, np.nan])
    calls = [arguments_of(i, [int(bits)]) for i in range(len(names)) for bits in numbers.view(np.uint32)]
    plain, flagged = (
        run_guarded(module_of([Case(name, ("f32",), ("f32",), attributes) for name in names]), calls)
        for attributes in ("", f"fastmath = #arith.fastmath<{flag}>")
    )
    results = np.uint32(plain).view(np.float32).reshape(len(names), -1)
    is_ruled_out = np.isnan if flag == "nnan" else np.isinf
    expected = is_ruled_out(numbers) | is_ruled_out(results)
    found = np.array([outcome == "poison" for outcome in flagged]).reshape(expected.shape)
    assert [name for name, differs in zip(names, found != expected, strict=True) if differs.any()] == []
