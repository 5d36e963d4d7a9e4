"""Asks the prover's table what one op gives on given bits."""

from typing import NamedTuple

from mlir import ir

from mlir_lathe.prove.element import Choices, Lane, Op, from_bits, term_of
from mlir_lathe.prove.meanings import MEANINGS
from mlir_lathe.prove.reader import Reader
from mlir_lathe.prove.settings import WIDTH
from mlir_lathe.prove.terms import Deadline, Solver, Terms


class Case(NamedTuple):
    name: str
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    attributes: str = ""

    def op(self, shape="{}"):
        operands = ", ".join(f"%x{i}" for i in range(len(self.takes)))
        takes, gives = (", ".join(map(shape.format, types)) for types in (self.takes, self.gives))
        return (
            f'%r:{len(self.gives)} = "{self.name}"({operands}) {{{self.attributes}}} : ({takes}) -> ({gives})'
        )

    def function(self):
        arguments = ", ".join(f"%x{i}: {type}" for i, type in enumerate(self.takes))
        return f"func.func @f({arguments}) {{ {self.op()} return }}"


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
