"""Imports the dialect, with the custom directives that its formats use."""

import os
import re
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe

from .notation import parse_dimensions, parse_integers, print_dimensions

if not os.environ.get("STABLEHLO_ROOT"):
    raise lathe.UsageError("set STABLEHLO_ROOT to a checkout of StableHLO, which has stablehlo/dialect/*.td")
ROOT = Path(os.environ["STABLEHLO_ROOT"])

StableHLO = lathe.load_tablegen(ROOT / "stablehlo/dialect/StablehloOps.td", include_dirs=[ROOT])

WINDOW_KEYS = ("stride", "pad", "lhs_dilate", "rhs_dilate", "reverse")


def meaning(cls):
    """Decorates a function that is the `evaluate` of the op `cls`."""

    def add(function):
        lathe.extend(cls)(type(function.__name__, (), {"evaluate": function}))
        return function

    return add


def parse_types(parser, expand):
    """Reads `(inputs) -> result`, or one type of which `expand` makes them all."""
    first = parser.parse_type()
    if not isinstance(first, ir.FunctionType):
        return expand(first)
    if len(first.results) != 1 or len(first.inputs) != parser.num_values - 1:
        parser.error(f"expected the types of {parser.num_values - 1} operands and of one result")
    return [*first.inputs, *first.results]


def print_functional_type(printer, *types):
    printer.write("(", types[:-1], ") -> ", types[-1])


def parse_precisions(parser):
    parser.expect("=")
    words = parser.parse_comma_separated_list(parser.parse_keyword, "[]")
    if not set(words) <= StableHLO.Precision.__members__.keys():
        parser.error(f"expected precisions among {', '.join(StableHLO.Precision.__members__)}")
    return words


def parse_algorithm(parser):
    parameters = {}

    def parse_parameter():
        name = parser.parse_keyword()
        parser.expect("=")
        parameters[name] = parser.parse_attribute()

    parser.expect("=")
    parser.parse_comma_separated_list(parse_parameter, "<>")
    try:
        return StableHLO.DotAlgorithmAttr.get(**parameters)
    except (TypeError, lathe.UsageError) as error:
        parser.error(error)


def parts_of(type):
    """The type of the real parts of a tensor of complex numbers, or None for another type."""
    if isinstance(type, ir.RankedTensorType) and isinstance(type.element_type, ir.ComplexType):
        return ir.RankedTensorType.get(type.shape, type.element_type.element_type, type.encoding)
    return None


@lathe.extend(StableHLO.Operation)
class Directives:
    @staticmethod
    def parse_same_operands_and_result_type(parser):
        return parse_types(parser, lambda type: [type] * parser.num_values)

    def print_same_operands_and_result_type(self, printer, *types):
        if len(set(types)) == 1:
            printer.write(types[0])
        else:
            print_functional_type(printer, *types)

    @staticmethod
    def parse_complex_op_type(parser):
        def expand(result):
            part = parts_of(result) or parser.error("expected a tensor of complex numbers")
            return [part, part, result]

        return parse_types(parser, expand)

    def print_complex_op_type(self, printer, lhs, rhs, result):
        if lhs == rhs == parts_of(result):
            printer.write(result)
        else:
            print_functional_type(printer, lhs, rhs, result)

    @staticmethod
    def parse_select_op_type(parser):
        def expand(condition):
            parser.expect(",")
            return [condition, *[parser.parse_type()] * 3]

        return parse_types(parser, expand)

    def print_select_op_type(self, printer, condition, *others):
        if len(set(others)) == 1:
            printer.write([condition, others[0]])
        else:
            print_functional_type(printer, condition, *others)

    @staticmethod
    def parse_tuple_op_type(parser):
        type = parser.parse_type()
        if not isinstance(type, ir.TupleType):
            parser.error("expected a tuple type")
        return [type.get_type(index) for index in range(type.num_types)], type

    def print_tuple_op_type(self, printer, operands, result):
        printer.write(result)
        if result != ir.TupleType.get_tuple(operands):
            printer.use_generic_form()

    @staticmethod
    def parse_variadic_operand_with_attribute(parser):
        operands = []
        while operand := parser.parse_optional_operand():
            operands.append(operand)
            parser.expect(",")
        return operands

    def print_variadic_operand_with_attribute(self, printer, operands):
        if operands:
            printer.write(operands, ",")

    @staticmethod
    def parse_custom_call_target(parser):
        return parser.parse_symbol_name()

    def print_custom_call_target(self, printer, name):
        printer.print_symbol_name(name)

    @staticmethod
    def parse_slice_ranges(parser):
        def parse_range():
            start = parser.parse_integer()
            parser.expect(":")
            return start, parser.parse_integer(), parser.parse_integer() if parser.accept(":") else 1

        ranges = parser.parse_comma_separated_list(parse_range, "[]")
        return [[each[part] for each in ranges] for part in range(3)]

    def print_slice_ranges(self, printer, *bounds):
        ranges = [
            f"{start}:{limit}" + f":{step}" * (step != 1) for start, limit, step in zip(*bounds, strict=True)
        ]
        printer.write("[", ranges, "]")

    @staticmethod
    def parse_exponent_mantissa(parser):
        found = re.fullmatch(r"e(\d+)m(\d+)", parser.parse_keyword()) or parser.error(
            "expected e<bits>m<bits>"
        )
        return int(found[1]), int(found[2])

    def print_exponent_mantissa(self, printer, exponent, mantissa):
        printer.write(f"e{exponent}m{mantissa}")

    @staticmethod
    def parse_dot_dimension_numbers(parser):
        def parse_pair():
            parser.expect("=")
            lhs = parse_integers(parser)
            parser.expect("x")
            return lhs, parse_integers(parser)

        batching = [], []
        if parser.accept("batching_dims"):
            batching = parse_pair()
            parser.expect(",")
        parser.expect("contracting_dims")
        contracting = parse_pair()
        return StableHLO.DotDimensionNumbersAttr.get(
            lhs_batching_dimensions=batching[0],
            rhs_batching_dimensions=batching[1],
            lhs_contracting_dimensions=contracting[0],
            rhs_contracting_dimensions=contracting[1],
        )

    def print_dot_dimension_numbers(self, printer, numbers):
        if numbers.lhs_batching_dimensions or numbers.rhs_batching_dimensions:
            printer.write(
                f"batching_dims = {numbers.lhs_batching_dimensions} x {numbers.rhs_batching_dimensions}, "
            )
        printer.write(
            f"contracting_dims = {numbers.lhs_contracting_dimensions} x {numbers.rhs_contracting_dimensions}"
        )

    @staticmethod
    def parse_precision_config(parser):
        if not parser.accept(","):
            return None
        parser.expect("precision")
        return parse_precisions(parser)

    def print_precision_config(self, printer, precisions):
        # The format has no space before this, and even an empty text brings back the one after it.
        printer.write("" if precisions is None else f", precision = [{', '.join(map(str, precisions))}]")

    @staticmethod
    def parse_precision_config_and_algorithm(parser):
        precisions = algorithm = None
        while algorithm is None and parser.accept(","):
            if precisions is None and parser.accept("precision"):
                precisions = parse_precisions(parser)
            else:
                parser.expect("algorithm")
                algorithm = parse_algorithm(parser)
        return precisions, algorithm

    def print_precision_config_and_algorithm(self, printer, precisions, algorithm):
        self.print_precision_config(printer, precisions)
        if algorithm is not None:
            printer.write(", algorithm = ", str(algorithm).removeprefix("#stablehlo.dot_algorithm"))

    @staticmethod
    def parse_convolution_dimensions(parser):
        return StableHLO.ConvDimensionNumbersAttr.get(**parse_dimensions(parser))

    def print_convolution_dimensions(self, printer, numbers):
        print_dimensions(printer, numbers)

    @staticmethod
    def parse_window_attributes(parser):
        window = dict.fromkeys(WINDOW_KEYS)
        while key := parser.parse_optional_keyword():
            if key not in window or window[key] is not None:
                parser.error(f"expected each of {', '.join(WINDOW_KEYS)} at most once")
            parser.expect("=")
            if key == "pad":
                pairs = parser.parse_comma_separated_list(lambda: parse_integers(parser), "[]")
                if any(len(pair) != 2 for pair in pairs):
                    parser.error("expected a low and a high padding for each dimension")
                window[key] = ir.Attribute.parse(f"dense<{pairs or ''}> : tensor<{len(pairs)}x2xi64>")
            else:
                window[key] = [bool(each) if key == "reverse" else each for each in parse_integers(parser)]
            if not parser.accept(","):
                break
        return list(window.values())

    def print_window_attributes(self, printer, strides, padding, *others):
        values = (strides, None if padding is None else lathe.to_numpy(padding).tolist(), *others)
        entries = zip(WINDOW_KEYS, values, strict=True)
        printer.write(f"{key} = {value}".lower() for key, value in entries if value is not None)
