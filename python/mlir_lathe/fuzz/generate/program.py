"""Chooses what a program is about, and writes it."""

from __future__ import annotations

from collections.abc import Sequence

from ..choices import Choices
from . import affine, buffers, control, linalg, scalars, vectors  # noqa: F401  # They fill RECIPES.
from .builder import RECIPES, Builder, Recipe, Theme

ENTRY = "main"


def _ops(dialect: str, names: str = "") -> list[str]:
    """Without names, all of the dialect."""
    if names:
        return [f"{dialect}.{name}" for name in names.split()]
    return [name for name in RECIPES if name.startswith(f"{dialect}.")]


_SUMS = _ops("arith", "addi subi muli")
_SIMPLE = [*_SUMS, *_ops("arith", "addf mulf cmpi select")]
_ACCESSES = _ops("memref", "load store")
_SLICES = _ops("tensor", "extract_slice insert_slice extract insert")
_RESHAPES = _ops("tensor", "collapse_shape expand_shape")
_SHUFFLES = _ops("vector", "extract insert broadcast transpose shape_cast")
_VIEWS = _ops("memref", "subview cast collapse_shape expand_shape reinterpret_cast")
_TRANSFERS = _ops("vector", "transfer_read transfer_write")

# Ops that patterns match together.
_FAMILIES = [
    _SUMS,
    _SUMS + _ops("arith", "shli shrsi shrui xori"),
    _SUMS + _ops("arith", "divsi divui remsi remui ceildivsi ceildivui floordivsi"),
    _ops("arith", "andi ori xori shli shrsi shrui cmpi") + _ops("math", "absi ctlz cttz ctpop ipowi"),
    _ops("arith", "cmpi select maxsi maxui minsi minui addi subi xori"),
    _ops("arith", "extsi extui trunci index_cast index_castui"),
    _ops("arith", "extsi extui trunci cmpi andi ori xori shrui shrsi addi muli select"),
    _ops("arith", "addui_extended mulsi_extended mului_extended extui extsi trunci muli"),
    _ops("arith", "addf subf mulf divf negf remf") + _ops("math", "fma"),
    _ops("arith", "cmpf select maximumf minimumf maxnumf minnumf negf") + _ops("math", "absf copysign"),
    _ops("arith", "extf truncf sitofp uitofp fptosi fptoui bitcast cmpf extsi extui"),
    _ops("math", "sqrt rsqrt exp log powf fpowi absf") + _ops("arith", "mulf divf addf negf"),
    _ops("math", "floor ceil round roundeven trunc absf") + _ops("arith", "negf addf sitofp fptosi"),
    _ops("math"),
    _ops("arith"),
    _ops("index"),
    _ops("index", "add sub mul divs divu rems remu shl shru cmp casts castu"),
    _ops("complex"),
    _ops("complex", "create re im add sub mul neg conj"),
    _ops("scf", "if for") + _SIMPLE,
    _ops("scf", "if for while") + _ACCESSES,
    _ops("scf"),
    _ops("scf", "for forall if") + _ops("tensor", "cast cast dim") + _SLICES[:2],
    _ops("cf") + _ops("scf", "execute_region") + _ops("arith", "cmpi addi xori"),
    _ops("func") + _ACCESSES + _ops("memref", "get_global") + _SUMS,
    _ops("affine", "apply min max delinearize_index linearize_index"),
    _ops("affine", "for for load store if") + _ops("memref", "alloc"),
    _ops("affine", "for for load store vector_load vector_store") + _ACCESSES + _ops("func") + _VIEWS,
    _ops("affine"),
    _ACCESSES + _ops("memref", "copy alloc alloca dealloc select get_global atomic_rmw"),
    _ACCESSES + _ops("memref", "subview subview cast dim collapse_shape expand_shape"),
    _VIEWS + _ops("memref", "load extract_strided_metadata transpose copy") + _ops("vector", "load store"),
    _ops("memref"),
    _SLICES + _ops("tensor", "cast dim"),
    _SLICES + _ops("tensor", "pad concat from_elements splat generate") + _ops("scf", "for forall"),
    _RESHAPES + _ops("tensor", "reshape cast dim extract extract_slice pad"),
    _ops("tensor"),
    _SHUFFLES,
    _SHUFFLES
    + _ops("vector", "extract_strided_slice insert_strided_slice shuffle from_elements to_elements"),
    _ops("vector", "reduction multi_reduction broadcast create_mask extract transpose") + _SIMPLE[:4],
    _ops("vector", "create_mask extract extract_strided_slice transpose shape_cast broadcast"),
    _TRANSFERS + _TRANSFERS + _ACCESSES + _SLICES[:2] + _ops("memref", "subview") + _ops("scf", "for"),
    _ops("vector", "step broadcast create_mask gather") + _ops("arith", "cmpi cmpi select addi index_cast"),
    _ops("vector", "insert extract shuffle from_elements") + _ops("ub") + _ops("arith", "select andi"),
    _ops("vector"),
    _ops("vector"),
    _ops("linalg", "generic generic elementwise fill transpose broadcast") + _RESHAPES + _SIMPLE[:4],
    _ops("linalg") + _SLICES + _ops("tensor", "cast pad dim concat"),
    _ops("linalg", "pack unpack fill transpose") + _ops("tensor", "pad cast extract_slice"),
    _ops("linalg"),
]


def generate(draw: Choices, aims: Sequence[tuple[str, Recipe]] = ()) -> str:
    """A module whose public function is `ENTRY`. `aims` are ops that it should have, with their relatives."""
    names = [name for name, _ in aims]
    related = [family for family in _FAMILIES if any(name in family for name in names)]
    menu = list(aims) * 2
    for family in [draw.pick(related or _FAMILIES), draw.pick(_FAMILIES)][: draw.pick((1, 1, 2))]:
        if not aims or related or draw.chance(0.3):
            chosen = [draw.pick(family) for _ in range(draw.between(2, 4))]
            menu += [(name, RECIPES[name]) for name in chosen]
    dialects = {name.partition(".")[0] for name, _ in menu}
    forms = [form for form in ("vector", "tensor", "memref") if form in dialects]
    if not forms:
        forms = [draw.pick(("tensor", "tensor", "memref"))] if "linalg" in dialects else []
    theme = Theme(draw, menu, [*forms, draw.pick(("",) * 8 + ("vector", "tensor"))])
    builder = Builder(theme)
    builder.statements(draw.between(1, 5) if aims else draw.between(2, 7))
    if aims and draw.chance(0.6):  # A pattern looks at what comes before its root.
        name, recipe = draw.pick(aims)
        recipe.write(builder, name)
    function, _ = builder.function(f"@{ENTRY}")
    return "\n".join([*theme.symbols, function, ""])
