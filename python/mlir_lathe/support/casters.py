"""Gives complex constants a class. Upstream raises for them, and in places that ends the process."""

from mlir import ir
from mlir._mlir_libs import _mlir


def _downcast(attribute: ir.Attribute) -> ir.Attribute:
    element = ir.ShapedType(attribute.type).element_type
    if isinstance(element, ir.IntegerType | ir.IndexType):
        return ir.DenseIntElementsAttr(attribute)
    # Some floats, such as `f80`, have no class to test for.
    is_complex = isinstance(element, ir.ComplexType)
    return ir.DenseElementsAttr(attribute) if is_complex else ir.DenseFPElementsAttr(attribute)


def _register() -> None:
    # Parsing would import `mlir.dialects.builtin`, which most commands never need.
    searched = _mlir.globals.dialect_search_modules
    _mlir.globals.dialect_search_modules = []
    # Unlike `ir.Context()`, this loads no dialects.
    dense = ir.Attribute.parse("dense<0> : tensor<i8>", _mlir.ir._Context())
    _mlir.globals.dialect_search_modules = searched
    _mlir.register_type_caster(dense.typeid, replace=True)(_downcast)


_register()
