from mlir import ir

import mlir_lathe as lathe


class Toy(lathe.Dialect, name="toy"): ...


class Source(Toy.Operation, name="source"):
    output: lathe.Result[ir.IntegerType]


class Probe(Toy.Operation, name="probe"):
    input: lathe.Operand[ir.IntegerType]


def has_both(module):
    return {Probe, Source} <= {type(op) for op in module.body}


class LongProbe(Toy.Operation, name="long_probe"):
    input: lathe.Operand[ir.IntegerType]


@lathe.pattern(LongProbe)
def shorten(op, rewriter):
    Probe(op.input)
    rewriter.erase_op(op)


reduction_patterns = [shorten]
