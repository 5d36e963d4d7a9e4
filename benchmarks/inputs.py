"""The IR that the rewrite benchmarks run on."""

ROOTS = ["arith.addi", "arith.muli", "arith.ori", "arith.xori"]


def function(name: str, type: str, lines: list[str]) -> str:
    """`lines` define `%v1` and so on; the last is returned."""
    last = lines[-1].split()[0]
    body = "\n".join(f"{line} : {type}" for line in lines)
    return f"func.func @{name}(%v0: {type}, %a: {type}) -> {type} {{\n{body}\nreturn {last} : {type}\n}}\n"


def chain(size: int, one_in: int = 1) -> str:
    """One function of `arith.addi`, of which one in `one_in` adds a value to itself."""
    operands = (f"%v{i}, %v{i}" if i % one_in == 0 else f"%v{i}, %a" for i in range(size))
    return function("f", "i32", [f"%v{i + 1} = arith.addi {pair}" for i, pair in enumerate(operands)])


def small_functions(size: int) -> str:
    """Functions of ten ops, which multiply and add by turns."""
    lines = [f"%v{i + 1} = arith.{('mulf', 'addf')[i % 2]} %v{i}, %a" for i in range(10)]
    return "".join(function(f"f{index}", "f32", lines) for index in range(size // 10))


def with_constants(size: int) -> str:
    """One function of four kinds of op, each with one of 100 constants. There are rules for half."""
    constants = [f"%c{value} = arith.constant {value}" for value in range(2, 102)]
    ops = [f"%v{i + 1} = {ROOTS[i % 4]} %v{i}, %c{2 + i // 4 * 37 % 100}" for i in range(size)]
    return function("f", "i32", constants + ops)
