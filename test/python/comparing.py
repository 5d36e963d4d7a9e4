"""Helpers for tests that compare two versions of a function."""

from mlir import ir

import mlir_lathe as lathe


def module(signature, body, extra=""):
    """A function @f whose ops are separated by `;`. It returns %r, if it has a result."""
    result = signature.partition(") -> ")[2]
    indices = "%c0 = arith.constant 0 : index; %c1 = arith.constant 1 : index"
    lines = f"{indices}; {body}; {f'return %r : {result}' if result else 'return'}".replace(";", "\n")
    return ir.Module.parse(f"{extra}\nfunc.func @f{signature} {{\n{lines}\n}}")


def report_of(check, *arguments, **options):
    try:
        return check(*arguments, **options)
    except lathe.RewriteError as error:
        return error.report


def compare(signature, body, old, new, extra="", **options):
    """The two versions have `old` and `new` in place of the `$` in `body`."""
    versions = (module(signature, body.replace("$", each), extra) for each in (old, new))
    return report_of(lathe.compare_results, *versions, **options)


def loop(body):
    return f"%n = memref.dim %m, %c0 : memref<?xi32>; scf.for %i = %c0 to %n step %c1 {{ {body} }}"


def constants(type, **numbers):
    return "".join(f"%{name} = arith.constant {number} : {type};" for name, number in numbers.items())


UNARY, SAME = "(%a: i32) -> i32", "%r = arith.ori %a, %a : i32"
SUM = "%x = memref.load %m[%i] : memref<8xi32>;"
SUM += (
    "%s = memref.load %t[] : memref<i32>; %u = arith.addi %s, %x : i32; memref.store %u, %t[] : memref<i32>"
)
CALLED = "func.func private @g(i32) -> i32\nfunc.func private @h(memref<i32>)"
