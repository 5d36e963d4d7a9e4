"""The generator and the mutator."""

import random
import re
from collections import Counter

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.fuzz.choices import Choices, varied
from mlir_lathe.fuzz.generate.builder import RECIPES
from mlir_lathe.fuzz.generate.program import ENTRY, generate
from mlir_lathe.fuzz.mutate import mutate


@pytest.fixture(scope="module")
def texts():
    return [generate(Choices(random.Random(seed))) for seed in range(1500)]


def test_generated_programs_verify(context, texts):
    for text in texts:
        ir.Module.parse(text)


@pytest.mark.parametrize(
    "wanted",
    [
        *(rf"\b{name}\." for name in ("arith", "math", "index", "complex", "scf", "cf", "affine")),
        *(rf"\b{name}\." for name in ("memref", "tensor", "vector", "linalg")),
        *(r"func\.call", r"memref\.global", r"overflow<nsw", r"fastmath<", r"\bi33\b", r"tensor<\?"),
        *(r"strided<", r"-128 : i8", r"0x7f800000 : f32", r"(%\w+), \1 :"),
    ],
)
def test_generated_programs_have(texts, wanted):
    assert sum(bool(re.search(wanted, text)) for text in texts) >= 3


def test_each_recipe_writes_its_op():
    others = {"memref.select": "arith.select"}
    for name, recipe in RECIPES.items():
        programs = (generate(Choices(random.Random(seed)), [(name, recipe)]) for seed in range(200))
        assert any(others.get(name, name) in text for text in programs), name


def test_most_generated_programs_have_an_input_that_counts(context, texts):
    modules = map(ir.Module.parse, texts[:10])
    assert sum(ENTRY in lathe.compare_results(m, m, allow_unchecked=True).compared for m in modules) >= 8


def test_a_tape_gives_its_program_again_and_a_varied_one_verifies(context):
    rng, changed = random.Random(0), 0
    for _ in range(200):
        text = generate(draw := Choices(rng))
        assert generate(Choices(rng, draw.tape)) == text
        other = generate(Choices(rng, varied(draw.tape, rng)))
        ir.Module.parse(other)
        changed += other != text
    assert changed > 100


SEED = """
func.func @f(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %c = arith.constant dense<7> : tensor<4xi32>
  %0 = arith.subi %a, %b overflow<nsw> : tensor<4xi32>
  %1 = "other.scale"(%0, %c) {by = 5 : i64} : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %1 : tensor<4xi32>
}"""
DONOR = """
func.func @g(%a: tensor<4xi32>) -> tensor<4xi32> {
  %0 = "other.flip"(%a) : (tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}"""
MUTATIONS = {
    "operands": r"subi %arg1, %arg0",
    "one value twice": r"subi (%\w+), \1",
    "constant": r"dense<-?\d\d+>",
    "attribute": r"by = (?!5 )",
    "flags": r"nuw",
    "element type": r"tensor<4xi(?!32)",
    "size": r"tensor<[1-35-9]x",
    "argument": r"%arg2: ",
    "splice": r"other\.flip",
}


def test_mutants_verify_and_vary_all_that_an_unknown_dialect_has(context):
    context.allow_unregistered_dialects = True
    seen = Counter()
    for seed in range(300):
        if text := mutate(SEED, [DONOR], random.Random(seed)):
            printed = str(ir.Module.parse(text))
            seen.update(name for name, pattern in MUTATIONS.items() if re.search(pattern, printed))
    assert seen.keys() == MUTATIONS.keys()


def test_a_parallel_loop_is_not_rewired(context):
    """Its iterations could come to depend on each other, and the checker would not know."""
    seed = """
    func.func @f(%m: memref<4xi8>, %x: i8, %n: index, %s: index) {
      scf.parallel (%i) = (%n) to (%n) step (%s) {
        memref.store %x, %m[%i] : memref<4xi8>
      }
      return
    }"""
    mutants = [mutate(seed, [], random.Random(number)) for number in range(40)]
    printed = [str(ir.Module.parse(text)) for text in mutants if text]
    assert printed
    assert all("%arg0[%arg4]" in text for text in printed)
