"""A seeded module of varied ops, types and regions, in functions of 10 to 1,000 ops."""

import random

INTEGERS = ["i8", "i32", "i64", "vector<4xi32>", "tensor<8xi16>"]
FLOATS = ["f16", "f32", "f64", "vector<8xf32>", "tensor<4x4xf32>"]
TYPES = [*INTEGERS, *FLOATS]
SCALARS = [type for type in TYPES if "<" not in type]


class _Function:
    """Each op updates the latest value of one type, and all of those are returned, so none is dead."""

    def __init__(self, name: str, size: int, choices: random.Random) -> None:
        self.choices, self.lines, self.count = choices, [], 0
        self.arguments = {type: f"%a{index}" for index, type in enumerate(TYPES)}
        self.latest = dict(self.arguments)
        self.fill(size, TYPES, depth=0)
        buffers = [f"%m{type}: memref<?x{type}>" for type in SCALARS]
        inputs = ", ".join(
            [*(f"{v}: {t}" for t, v in self.arguments.items()), *buffers, "%n: index, %end: index, %c: i1"]
        )
        types, results = ", ".join(TYPES), ", ".join(self.latest.values())
        body = "\n".join([*self.lines, f"return {results} : {types}"])
        self.text = f"func.func @{name}({inputs}) -> ({types}) {{\n{body}\n}}\n"

    def name(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def add(self, type: str, op: str) -> str:
        self.latest[type] = self.name()
        self.lines.append(f"{self.latest[type]} = {op}")
        return self.latest[type]

    def fill(self, size: int, types: list[str], depth: int) -> None:
        end = len(self.lines) + size
        while len(self.lines) < end:
            type, kind = self.choices.choice(types), self.choices.random()
            if kind < 0.08 and depth < 3:
                self.region(type, depth)
            elif kind < 0.25 and type in SCALARS:
                self.effect(type)
            else:
                self.arithmetic(type)

    def arithmetic(self, type: str) -> None:
        value, other = self.latest[type], self.arguments[type]
        if type in INTEGERS:
            op = self.choices.choice(["addi", "addi", "muli", "shli", "divsi"])
            self.add(type, f"arith.{op} {value}, {value if op == 'addi' else other} : {type}")
        elif self.choices.random() < 0.3:
            self.add(type, f"math.{self.choices.choice(['exp', 'sqrt', 'tanh'])} {value} : {type}")
        else:
            value = self.add(type, f"arith.mulf {value}, {other} : {type}")
            self.add(type, f"arith.{self.choices.choice(['addf', 'subf'])} {value}, {other} : {type}")

    def effect(self, type: str) -> None:
        if self.choices.random() < 0.3:
            self.add(type, f"func.call @g{type}({self.latest[type]}) : ({type}) -> {type}")
        else:
            self.lines.append(f"memref.store {self.latest[type]}, %m{type}[%n] : memref<?x{type}>")
            self.add(type, f"memref.load %m{type}[%n] : memref<?x{type}>")

    def region(self, type: str, depth: int) -> None:
        before, is_loop = self.latest[type], self.choices.random() < 0.5
        if is_loop:
            inner = self.name()
            bounds = f"{self.name()} = %n to %end step %n iter_args({inner} = {before})"
            result = self.add(type, f"scf.for {bounds} -> {type} {{")
        else:
            inner, result = before, self.add(type, f"scf.if %c -> {type} {{")
        self.latest[type] = inner
        self.fill(self.choices.randint(2, 8), [type], depth + 1)
        otherwise = "" if is_loop else f" else {{ scf.yield {before} : {type} }}"
        self.lines.append(f"scf.yield {self.latest[type]} : {type} }}{otherwise}")
        self.latest[type] = result


def varied(size: int) -> str:
    choices = random.Random(0)
    parts = [f"func.func private @g{type}({type}) -> {type}\n" for type in SCALARS]
    while size > 0:
        function = _Function(f"f{len(parts)}", int(10 ** choices.uniform(1, 3)), choices)
        parts.append(function.text)
        size -= len(function.lines)
    return "".join(parts)
