"""The examples that have the syntax of C++ dialects."""

import re

import pytest
from mlir import ir

PROGRAM = """
func.func private @declared(i32 {d.flag}) -> (f32 {d.flag})
func.func private @unused() { return }
func.func private @pinned(%x: i32) -> i32 attributes {no_inline} { return %x : i32 }
func.func private @first(%x: i32 {d.flag}, %ignored: i32) -> (i32, i32) {
  %product = arith.muli %x, %x : i32
  return %product, %ignored : i32, i32
}
func.func private @branches(%c: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^early, ^late
^early:
  return %x : i32
^late:
  %twice = arith.addi %x, %x : i32
  return %twice : i32
}
func.func @main(%n: index, %x: i32, %c: i1, %out: memref<?xi32>) -> (i32, i32, i32, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %seven = arith.constant 7 : i32
  %true = arith.constant true
  %sunk = arith.subi %x, %seven : i32
  %pair:2 = call @first(%seven, %x) : (i32, i32) -> (i32, i32)
  %kept = call @pinned(%x) : (i32) -> i32
  %asked = call @branches(%c, %kept) {no_inline} : (i1, i32) -> i32
  %chosen = call @branches(%c, %asked) : (i1, i32) -> i32
  %sum:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %chosen, %same = %seven) -> (i32, i32) {
    %invariant = arith.muli %x, %pair#0 : i32
    %hoisted = scf.for %j = %c0 to %n step %c1 iter_args(%b = %x) -> i32 {
      %next = arith.addi %b, %x : i32
      scf.yield %next : i32
    }
    %endless = scf.for %j = %c0 to %n step %c2 iter_args(%b = %x) -> i32 {
      %next = arith.addi %b, %hoisted : i32
      scf.yield %next : i32
    }
    %nested = func.call @branches(%c, %endless) : (i1, i32) -> i32
    %more = arith.addi %a, %nested : i32
    %total = arith.addi %more, %invariant : i32
    scf.yield %total, %same : i32, i32
  } {d.note}
  %known = scf.if %true -> (i32) { scf.yield %sum#1 : i32 } else { scf.yield %x : i32 }
  %either = scf.if %c -> i32 { scf.yield %sunk : i32 } else { scf.yield %x : i32 }
  %small = scf.for %i = %c0 to %c8 step %c1 iter_args(%all = %true) -> i1 {
    %less = arith.cmpi slt, %i, %c8 : index
    %both = arith.andi %all, %less : i1
    scf.yield %both : i1
  }
  scf.for unsigned %i = %x to %seven step %seven : i32 {
    scf.if %c { memref.store %i, %out[%c0] : memref<?xi32> }
  }
  return %sum#0, %known, %either, %small : i32, i32, i32, i1
}
"""


def twin(text):
    return re.sub(r"\b(func\.(func|call|return)|scf\.(for|if|yield))\b", r"twin\1", text)


@pytest.fixture(autouse=True)
def twins(context, import_file):
    context.allow_unregistered_dialects = True
    twins = import_file("examples/twins.py")
    twins.TwinFunc.load()
    twins.TwinScf.load()
    return twins


@pytest.mark.parametrize(
    "pipeline",
    [
        "inline{default-pipeline=}",
        "loop-invariant-code-motion",
        "sccp",
        "cse",
        "symbol-dce",
        "control-flow-sink",
        "remove-dead-values{canonicalize=false}",
    ],
)
def test_a_pass_treats_the_twins_as_the_originals(run_passes, pipeline):
    source = PROGRAM
    if pipeline == "cse":
        source = source.replace("%true = ", "%again = arith.constant 7 : i32\n%true = ")
    expected = str(run_passes(source, pipeline))
    assert expected != str(ir.Module.parse(source))
    assert str(run_passes(twin(source), pipeline)) == twin(expected)


def test_the_range_of_an_induction_variable_is_known(run_passes):
    assert "arith.cmpi" not in str(run_passes(twin(PROGRAM), "int-range-optimizations"))


@pytest.mark.parametrize("is_generic", [False, True])
def test_each_form_is_that_of_the_originals(is_generic):
    original = ir.Module.parse(PROGRAM).operation.get_asm(print_generic_op_form=is_generic)
    module = ir.Module.parse(twin(original))
    assert module.operation.get_asm(print_generic_op_form=is_generic) == twin(original)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("func.func @f()", "symbol declaration cannot have public visibility"),
        ("func.func private @f() attributes {arg_attrs = 1}", "'arg_attrs' must be an array"),
        ("func.func @f() {}", "expected non-empty function body"),
        ("func.func @f() -> i8 { return }", "has the operand types (), but its function returns ('i8')"),
        ("func.func @f() { call @g() : () -> ()\nreturn }", "refers to @g, which is not defined"),
        ("func.func @f(%x: i8) { call @f() : () -> ()\nreturn }", "but its callee takes ('i8')"),
        ("func.func @f() { call @f() : () -> i8\nreturn }", "has the result types ('i8'), but its callee"),
        ("module @g {}\nfunc.call @g() : () -> ()", "expects @g to be 'twinfunc.func'"),
        ("func.func @f(%c: i1) { scf.if %c -> i1 { scf.yield %c : i1 }\nreturn }", "control flow edge"),
        ("func.func @f(%x: i8) { scf.for %i = %x to %x step %x -> i8 {} }", "expected 0 result types"),
        ("func.func @f(%x: i8) { scf.for %i = %x upto %x step %x {} }", "expected 'to'"),
        (
            'func.func @f(%x: i8) { "scf.for"(%x, %x, %x) ({ scf.yield }) : (i8, i8, i8) -> ()\nreturn }',
            "requires a body with the argument types ('i8'), but got ()",
        ),
        (
            'func.func @f(%c: i1) { "scf.if"(%c) ({ ub.unreachable }, {}) : (i1) -> ()\nreturn }',
            "expects region #0 to end with 'twinscf.yield'",
        ),
    ],
)
def test_invalid_twins(invalid, source, message):
    with invalid(message):
        ir.Module.parse(twin(source))


def test_the_twins_of_func_never_enter_python(twins):
    assert not any(member.hooks for member in twins.TwinFunc._definition.members)


def test_modular_arithmetic(import_file, invalid):
    modular = import_file("examples/modular.py")
    modular.ModArith.load()
    modular.Rns.load()
    module = ir.Module.parse(f"""
      !big = !mod_arith.int<18446744073709551629 : i66>
      !both = !rns.rns<!mod_arith.int<5 : i8>, !big>
      %0 = mod_arith.constant -3 : !big
      %1 = mod_arith.constant dense<{list(range(101))}> : tensor<101x!mod_arith.int<127 : i8>>
      %2 = mod_arith.lift centered %0 : !big -> i66
      %3 = mod_arith.mod_switch %0 : !big to !both
    """)
    text = str(module)
    assert "!Z127_i8 = !mod_arith.int<127 : i8>" in text
    assert "to !rns.rns<!Z5_i8, !Z18446744073709551629_i66>" in text
    assert str(ir.Module.parse(text)) == text
    with invalid("300 is not a constant of !mod_arith.int<5 : i8>"):
        ir.Module.parse("%0 = mod_arith.constant 300 : !mod_arith.int<5 : i8>")
    with invalid("needs moduli without a common factor"):
        ir.Type.parse("!rns.rns<!mod_arith.int<4 : i8>, !mod_arith.int<6 : i8>>")
