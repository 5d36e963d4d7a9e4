"""The syntax of the attributes that StableHLO parses in C++, which would otherwise be text without fields."""

from collections.abc import Sequence

import mlir_lathe as lathe

from .dialect import StableHLO
from .notation import labels_of, parse_dimensions, print_dimensions

STRUCT = "`<` struct(params) `>`"


@lathe.extend(StableHLO.DotDimensionNumbersAttr, assembly_format=STRUCT)
class Dot:
    lhs_batching_dimensions: Sequence[int] = ()
    rhs_batching_dimensions: Sequence[int] = ()
    lhs_contracting_dimensions: Sequence[int] = ()
    rhs_contracting_dimensions: Sequence[int] = ()


@lathe.extend(StableHLO.GatherDimensionNumbersAttr, assembly_format=STRUCT)
class Gather:
    offset_dims: Sequence[int] = ()
    collapsed_slice_dims: Sequence[int] = ()
    operand_batching_dims: Sequence[int] = ()
    start_indices_batching_dims: Sequence[int] = ()
    start_index_map: Sequence[int] = ()
    index_vector_dim: int = 0


@lathe.extend(StableHLO.ScatterDimensionNumbersAttr, assembly_format=STRUCT)
class Scatter:
    update_window_dims: Sequence[int] = ()
    inserted_window_dims: Sequence[int] = ()
    input_batching_dims: Sequence[int] = ()
    scatter_indices_batching_dims: Sequence[int] = ()
    scatter_dims_to_operand_dims: Sequence[int] = ()
    index_vector_dim: int = 0


@lathe.extend(StableHLO.OutputOperandAliasAttr, assembly_format=STRUCT)
class Alias: ...


@lathe.extend(StableHLO.ConvDimensionNumbersAttr)
class Convolution:
    @staticmethod
    def parse_assembly(parser):
        parser.expect("<")
        parameters = parse_dimensions(parser)
        parser.expect(">")
        return parameters

    def print_assembly(self, printer):
        printer.write("<")
        print_dimensions(printer, self)
        printer.write(">")

    def verify_invariants(self):
        return None if labels_of(self) else "needs one role for each dimension"
