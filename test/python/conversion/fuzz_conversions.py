"""Makes random rewriter calls in conversions. Each must end in valid IR, or in an exception and the old IR.

Usage: python fuzz_conversions.py FIRST_SEED COUNT, with test/python and test/python/safety on PYTHONPATH.
Each seed is printed before it runs.
"""

import contextlib
import sys

from mlir import ir
from mlir.dialects import arith
from random_calls import REFUSALS, SOURCE, Fuzzer

import mlir_lathe as lathe
from converting import mapping, structure, typed_target
from rewriting import square


class ConversionFuzzer(Fuzzer):
    def __init__(self, seed, module):
        super().__init__(seed, module)
        self.converter = mapping(
            **self.random.choice([{}, {"i32": "i64"}, {"i32": ["i8", "i8"]}, {"i32": []}])
        )
        self.converter.add_source_materialization(self.materialize)
        self.converter.add_target_materialization(self.materialize)
        self.strictness = self.random.choice([0.0, 0.1, 0.5])
        self.offered = set()

    def calls(self, root, r):
        choice, recent = self.random.choice, self.recent
        calls = super().calls(root, r)
        if not isinstance(r, lathe.ConversionRewriter):
            return calls

        def values():
            return self.some(lambda: recent(self.values))

        def signature(block):
            types = [self.some(lambda: choice(self.types)) for _ in block.arguments]
            self.blocks.append(r.apply_signature_conversion(block, types, choice([None, self.converter])))

        return calls + 3 * [
            lambda: r.replace_op_with_multiple(root, [values() for _ in root.results]),
            lambda: r.replace_op_with_multiple(recent(self.ops), [values()]),
            lambda: signature(recent(self.blocks)),
            lambda: r.convert_region_types(recent(self.regions), self.converter),
            lambda: self.values.extend(self.as_list(r.get_remapped_value(recent(self.values)))),
        ]

    @staticmethod
    def as_list(thing):
        return thing if isinstance(thing, list) else [thing]

    def conversion_pattern(self, root, adaptor, rewriter):
        self.values += adaptor.flat_operands
        self.pattern(root, rewriter)

    def is_legal(self, op):
        """Rejects an op of the input at first, so that patterns get to see it, and others now and then."""
        self.ops.append(op)
        if op.location not in self.offered:
            self.offered.add(op.location)
            return None
        return self.random.choice([None, None, False]) if self.random.random() < self.strictness else True

    def materialize(self, type, inputs):
        self.values += inputs
        if self.random.random() < 0.02:
            return self.random.choice(
                [None, inputs, self.recent(self.values), arith.constant(self.types[0], 0)]
            )
        return ir.Operation.create("builtin.unrealized_conversion_cast", self.as_list(type), inputs)


def run(seed):
    module = ir.Module.parse(SOURCE)
    before = str(module)
    fuzzer = ConversionFuzzer(seed, module)
    choice, converter, held = fuzzer.random.choice, fuzzer.converter, list(fuzzer.values)
    target = typed_target(converter)
    target.mark_unknown_op_dynamically_legal(fuzzer.is_legal)
    target.add_dynamically_legal_op("func.func", choice([fuzzer.is_legal, lambda op: None]))
    patterns = [
        lathe.conversion_pattern(ir.OpView, choice([None, converter]), benefit=99)(fuzzer.conversion_pattern),
        choice([[], lathe.pattern(ir.OpView)(fuzzer.pattern)]),
        choice([[], structure(converter)]),
        square,
    ]
    driver = choice(
        [lathe.apply_partial_conversion] * 6 + [lathe.apply_full_conversion, lathe.apply_analysis_conversion]
    )
    config = lathe.ConversionConfig(
        folding_mode=choice(["never", "before-patterns", "after-patterns"]),
        build_materializations=choice([True, True, False]),
    )
    try:
        driver(
            module,
            target,
            patterns,
            config,
            checks=choice(["default", "default", "full"]),
            trace=seed % 4 == 0,
        )
    except (lathe.RewriteError, KeyError, *REFUSALS):
        assert str(module) == before
        assert all(value.type for value in held)
        return False
    finally:
        for value in fuzzer.values:
            with contextlib.suppress(*REFUSALS):
                list(value.uses)
        for op in fuzzer.ops:
            with contextlib.suppress(*REFUSALS):
                list(op.operands)
    assert module.operation.verify()
    assert driver is not lathe.apply_analysis_conversion or str(module) == before
    return True


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with ir.Context(), ir.Location.unknown():
        results = [print(seed, flush=True) or run(seed) for seed in range(first, first + count)]
    print(f"{sum(results)} of {count} runs succeeded")
