"""Random `vector.transfer_read` and `vector.transfer_write` ops, against a loop over their lanes."""

import random

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

PADDING = -1


def shaped(kind, shape, element):
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


class Transfer:
    """Its map may skip, permute and broadcast axes. Equal sizes let a mask fit the wrong way round."""

    def __init__(self, chance):
        self.rank, self.is_write = chance.randint(2, 4), chance.random() < 0.5
        self.axes = chance.sample(range(self.rank), chance.randint(1, min(3, self.rank)))
        self.used = sorted(self.axes)
        if not self.is_write and chance.random() < 0.3:
            self.axes.insert(chance.randint(0, len(self.axes)), None)
        self.sizes = {axis: chance.choice([1, 2, 3, 3, 3]) for axis in self.axes}
        self.in_bounds = {axis: axis is None or chance.random() < 0.5 for axis in self.axes}
        self.start = [chance.randint(0, 2) for _ in range(self.rank)]
        self.shape = [
            start + (self.sizes.get(axis, 1) if self.in_bounds.get(axis, True) else chance.randint(1, 4))
            for axis, start in enumerate(self.start)
        ]
        self.kind = chance.choice(["memref", "tensor"])
        self.masking = chance.choice(["none", "operand", "operand", "region"])

    def source(self):
        memory, vector = (
            shaped(self.kind, "?" * self.rank, "i32"),
            shaped("vector", self.sizes.values(), "i32"),
        )
        mask = shaped("vector", map(self.sizes.get, self.used), "i1")
        dimensions = ", ".join(f"d{axis}" for axis in range(self.rank))
        results = ", ".join("0" if axis is None else f"d{axis}" for axis in self.axes)
        place = f"%a[{', '.join(f'%i{axis}' for axis in range(self.rank))}]"
        rest = f"""{", %mask" if self.masking == "operand" else ""} {{
          in_bounds = {str(list(self.in_bounds.values())).lower()},
          permutation_map = affine_map<({dimensions}) -> ({results})>}}"""
        if self.is_write:
            op, type = f"vector.transfer_write %v, {place}{rest} : {vector}, {memory}", memory
        else:
            op, type = f"vector.transfer_read {place}, %padding{rest} : {memory}, {vector}", vector
        has_result = not type.startswith("memref")
        if self.masking == "region":
            op = f"vector.mask %mask {{ {op} }} : {mask}" + (f" -> {type}" if has_result else "")
        indices = ", ".join(f"%i{axis}: index" for axis in range(self.rank))
        arguments = f"%a: {memory}, %v: {vector}, %mask: {mask}, %padding: i32, {indices}"
        return f"""func.func @f({arguments}) -> {type} {{
          {"%r = " if has_result else ""}{op}
          return {"%r" if has_result else "%a"} : {type}
        }}"""

    def expected(self, memory, vector, mask):
        result = memory.copy() if self.is_write else np.full_like(vector, PADDING)
        for lane in np.ndindex(vector.shape):
            offsets = dict(zip(self.axes, lane, strict=True))
            place = tuple(start + offsets.get(axis, 0) for axis, start in enumerate(self.start))
            is_on = self.masking == "none" or mask[tuple(offsets[axis] for axis in self.used)]
            if is_on and all(np.less(place, self.shape)):
                if self.is_write:
                    result[place] = vector[lane]
                else:
                    result[lane] = memory[place]
        return result


@pytest.mark.usefixtures("context")
@pytest.mark.parametrize("shape", [[2], [2, 3]])
def test_a_read_that_only_broadcasts_heeds_its_mask(shape):
    vector, results = shaped("vector", shape, "i32"), ", ".join("0" * len(shape))
    source = f"""func.func @f(%a: memref<4xi32>, %i: index, %on: vector<1xi1>, %p: i32) -> {vector} {{
      %r = vector.transfer_read %a[%i], %p, %on {{in_bounds = {str([True] * len(shape)).lower()},
        permutation_map = affine_map<(i) -> ({results})>}} : memref<4xi32>, {vector}
      return %r : {vector}
    }}"""
    program = lathe.jit(ir.Module.parse(source))
    for on, expected in (True, 2), (False, PADDING):
        result = program.call("f", np.arange(4, dtype=np.int32), 2, [on], PADDING)
        assert result.tolist() == np.full(shape, expected).tolist()


@pytest.mark.usefixtures("context")
@pytest.mark.parametrize("seed", range(60))
def test_a_transfer_moves_the_lanes_that_are_on_and_in_bounds(seed):
    transfer, numbers = Transfer(random.Random(seed)), np.random.default_rng(seed)
    memory, vector = (
        numbers.integers(1000, size=shape, dtype=np.int32)
        for shape in (transfer.shape, list(transfer.sizes.values()))
    )
    mask = numbers.random([transfer.sizes[axis] for axis in transfer.used]) < 0.6
    expected = transfer.expected(memory, vector, mask)
    program = lathe.jit(ir.Module.parse(transfer.source()), opt_level=0)
    assert program.call("f", memory, vector, mask, PADDING, *transfer.start).tolist() == expected.tolist()
