"""Two conversions: from matrices to loops over buffers, and from those to the `llvm` dialect."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mlir import ir
from mlir.dialects import arith, func, memref, scf

import mlir_lathe as lathe

from .dialect import Add, Constant, Matmul, Matrix, Semi, Transpose

converter = lathe.TypeConverter()


@converter.add_conversion
def matrix_to_buffer(type):
    return ir.MemRefType.get(type.shape, ir.F64Type.get()) if isinstance(type, Matrix) else type


@contextmanager
def loops(*sizes: int) -> Iterator[list[ir.Value]]:
    """Builds a nest of loops, and moves the insertion point into it. Gives the indices."""
    zero, one, *ends = (arith.constant(ir.IndexType.get(), bound) for bound in (0, 1, *sizes))
    indices = []
    with ExitStack() as stack:
        for end in ends:
            loop = scf.ForOp(zero, end, one)
            stack.enter_context(ir.InsertionPoint(scf.YieldOp([], ip=ir.InsertionPoint(loop.body))))
            indices.append(loop.induction_variable)
        yield indices


def allocate(matrix: Matrix) -> ir.Value:
    return memref.alloc(converter.convert_type(matrix), [], [])


@lathe.conversion_pattern(Constant, converter)
def lower_constant(op, adaptor, rewriter):
    type = converter.convert_type(op.result.type)
    module = op.parent
    while module.name != "builtin.module":
        module = module.parent
    symbols = ir.SymbolTable(module)
    with rewriter.insert_at_start(module.regions[0].blocks[0]):
        data = memref.GlobalOp(
            "matrix", type, sym_visibility="private", initial_value=op.value, constant=True
        )
    name = symbols.insert(data)  # Renames it if the name is taken.
    rewriter.replace_op(op, memref.get_global(type, name.value))


@lathe.conversion_pattern(Add, converter)
def lower_add(op, adaptor, rewriter):
    matrix = op.result.type
    result = allocate(matrix)
    with loops(*matrix.shape) as at:
        total = matrix.semiring.add.build(memref.load(adaptor.lhs, at), memref.load(adaptor.rhs, at))
        memref.store(total, result, at)
    rewriter.replace_op(op, result)


@lathe.conversion_pattern(Matmul, converter)
def lower_matmul(op, adaptor, rewriter):
    matrix, semiring = op.result.type, op.result.type.semiring
    result = allocate(matrix)
    with loops(*matrix.shape) as (i, j):
        memref.store(arith.constant(ir.F64Type.get(), semiring.zero), result, [i, j])
    with loops(matrix.rows, op.rhs.type.rows, matrix.columns) as (i, k, j):
        term = semiring.multiply.build(memref.load(adaptor.lhs, [i, k]), memref.load(adaptor.rhs, [k, j]))
        memref.store(semiring.add.build(memref.load(result, [i, j]), term), result, [i, j])
    rewriter.replace_op(op, result)


@lathe.conversion_pattern(Transpose, converter)
def lower_transpose(op, adaptor, rewriter):
    result = allocate(op.result.type)
    with loops(*op.result.type.shape) as (i, j):
        memref.store(memref.load(adaptor.input, [j, i]), result, [i, j])
    rewriter.replace_op(op, result)


@lathe.register_pass("semi-to-loops", op="builtin.module")
def to_loops(module):
    """Gives each matrix a buffer, and each op its loops. Powers must have been expanded."""
    target = lathe.ConversionTarget()
    target.add_illegal_dialect(Semi)
    target.add_dynamically_legal_op(func.FuncOp, lambda op: converter.is_signature_legal(op.type))
    target.mark_unknown_op_dynamically_legal(converter.is_legal)
    structural = lathe.conversion_patterns(
        "function-types", "call-types", "return-types", "scf-types", type_converter=converter
    )
    patterns = [lower_constant, lower_add, lower_matmul, lower_transpose, structural]
    lathe.apply_full_conversion(module, target, patterns)


@lathe.register_pass("semi-to-llvm", op="builtin.module")
def to_llvm(module):
    """Lowers loops and buffers to the `llvm` dialect."""
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    # `scf.yield` has no pattern of its own: it goes when its loop does.
    target.add_legal_op("builtin.module", scf.YieldOp)
    patterns = lathe.conversion_patterns(
        "scf-to-cf", "arith-to-llvm", "cf-to-llvm", "func-to-llvm", "memref-to-llvm"
    )
    lathe.apply_full_conversion(module, target, [patterns])
    lathe.reconcile_unrealized_casts(module)
