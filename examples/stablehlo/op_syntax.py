"""The syntax of the ops that StableHLO parses in C++."""

from mlir import ir

import mlir_lathe as lathe

from .dialect import StableHLO
from .notation import parse_integers

# The ops that a reduction may name in place of its body.
REDUCERS = {f"stablehlo.{name}" for name in ("add", "and", "maximum", "minimum", "multiply", "or", "xor")}


def with_types(parser, names, types):
    if len(names) != len(types):
        parser.error(f"expected {len(names)} types, but got {len(types)}")
    return [name.with_type(type) for name, type in zip(names, types, strict=True)]


def types_of(values):
    return [value.type for value in values]


@lathe.extend(StableHLO.ConstantOp, assembly_format="attr-dict custom<Value>($value, type($output))")
class Constant:
    @staticmethod
    def parse_value(parser):
        value = parser.parse_attribute()
        if not isinstance(value.type, ir.ShapedType):
            parser.error("expected the elements of a tensor")
        return value, value.type

    def print_value(self, printer, value, type):
        printer.write(value)
        if value.type != type:
            printer.use_generic_form()

    def get_asm_result_names(self):
        return "c" if isinstance(self.output.type.element_type, ir.IntegerType) else "cst"


@lathe.extend(StableHLO.AfterAllOp, assembly_format="$inputs attr-dict-with-keyword `:` type($result)")
class AfterAll:
    inputs: list[lathe.Operand[StableHLO.TokenType]]


@lathe.extend(StableHLO.OptimizationBarrierOp)
class OptimizationBarrier:
    @staticmethod
    def parse_assembly(parser):
        parser.parse_optional_attr_dict()
        if parser.accept("("):
            parser.expect(")")
            return {}
        names = parser.parse_comma_separated_list(parser.parse_operand)
        parser.expect(":")
        types = parser.parse_comma_separated_list(parser.parse_type)
        return {"operand": with_types(parser, names, types), "result": types}

    def print_assembly(self, printer):
        printer.print_optional_attr_dict()
        printer.write(" ", *([self.operand, " : ", types_of(self.operand)] if self.operand else ["()"]))

    def verify_invariants(self):
        return None if types_of(self.operand) == types_of(self.result) else "needs the types of its operands"


@lathe.extend(StableHLO.WhileOp)
class While:
    @staticmethod
    def parse_assembly(parser):
        def parse_binding():
            name = parser.parse_argument(with_type=False)
            parser.expect("=")
            return name, parser.parse_operand()

        bindings = parser.parse_comma_separated_list(parse_binding, "()")
        types = parser.parse_comma_separated_list(parser.parse_type) if parser.accept(":") else []
        arguments = with_types(parser, [name for name, _ in bindings], types)
        parser.parse_optional_attr_dict(keyword=True)
        fields = {"operand": with_types(parser, [value for _, value in bindings], types), "results": types}
        for keyword, field in (("cond", "cond"), ("do", "body")):
            parser.expect(keyword)
            fields[field] = parser.parse_region(arguments)
        return fields

    def print_assembly(self, printer):
        if not self.operand:
            return printer.use_generic_form()
        bindings = zip(self.body.blocks[0].arguments, self.operand, strict=True)
        for index, (argument, value) in enumerate(bindings):
            printer.write(", " if index else "(", argument, " = ", value)
        printer.write(") : ", types_of(self.operand))
        printer.print_optional_attr_dict(keyword=True)
        printer.print_newline()
        printer.write("cond ")
        printer.print_region(self.cond, entry_arguments=False)
        printer.write(" do ")
        printer.print_region(self.body, entry_arguments=False)

    def verify_regions(self):
        lists = [self.results, self.cond.blocks[0].arguments, self.body.blocks[0].arguments]
        lists.append(self.body.blocks[0].operations[-1].operands)
        if any(len(values) != len(self.operand) for values in lists):
            return "needs as many results, arguments and returned values as it has operands"
        return None

    def get_asm_block_argument_names(self, region):
        return ["iterArg"] * len(region.blocks[0].arguments)


def scalar_like(type):
    return ir.RankedTensorType.get([], type.element_type)


def body_applying(name, type):
    """Returns an op whose region applies the op `name` to its two arguments."""
    holder = ir.Operation.create(StableHLO.ReduceOp.OPERATION_NAME, regions=1, ip=False)
    block = holder.regions[0].blocks.append(type, type)
    with ir.InsertionPoint(block):
        StableHLO.ReturnOp(ir.Operation.create(name, [type], list(block.arguments)))
    return holder


@lathe.extend(StableHLO.ReduceOp)
class Reduce:
    @staticmethod
    def parse_assembly(parser):
        def parse_pair(parse_item, *separator):
            first = parse_item()
            parser.expect(*separator)
            second = parse_item()
            parser.expect(")")
            return first, second

        def parse_input():
            parser.expect("(")
            return parse_pair(parser.parse_operand, "init", ":")

        inputs, inits = zip(*parser.parse_comma_separated_list(parse_input), strict=True)
        applied = parser.parse_keyword() if parser.accept("applies") else None
        parser.expect("across", "dimensions", "=")
        fields = {"dimensions": parse_integers(parser)}
        parser.parse_optional_attr_dict()
        parser.expect(":")
        type = parser.parse_type()
        if not isinstance(type, ir.FunctionType):
            parser.error("expected the types of the operands and the results")
        operands = with_types(parser, inputs + inits, type.inputs)
        fields |= {
            "inputs": operands[: len(inputs)],
            "init_values": operands[len(inputs) :],
            "results": type.results,
        }

        if applied is not None:
            if applied not in REDUCERS or len(inputs) != 1 or not isinstance(type.inputs[0], ir.ShapedType):
                parser.error(f"expected one tensor, and one of {', '.join(sorted(REDUCERS))}")
            holder = body_applying(applied, scalar_like(type.inputs[0]))
            return fields | {"body": parser.copy_region(holder.regions[0])}
        parser.expect("reducer")
        pairs = []
        while parser.accept("("):
            pairs.append(parse_pair(parser.parse_argument, ","))
        return fields | {"body": parser.parse_region([pair[side] for side in (0, 1) for pair in pairs])}

    def applied_op(self):
        """Returns the name of the one op that the body applies to its arguments, or None."""
        block = self.body.blocks[0]
        if len(self.inputs) != 1 or len(block.operations) != 2:
            return None
        op, terminator = (each.operation for each in block)
        is_plain = (
            op.name in REDUCERS
            and not len(op.attributes) + len(terminator.attributes)
            and list(op.operands) == list(block.arguments)
            and list(terminator.operands) == list(op.results)
            and {*types_of(op.operands), op.result.type} == {scalar_like(self.inputs[0].type)}
        )
        return op.name if is_plain else None

    def print_assembly(self, printer):
        arguments, count = list(self.body.blocks[0].arguments), len(self.inputs)
        if len(arguments) != 2 * count:
            return printer.use_generic_form()
        for index, (value, init) in enumerate(zip(self.inputs, self.init_values, strict=True)):
            printer.write(", (" if index else "(", value, " init: ", init, ")")
        applied = self.applied_op()
        printer.write(f" applies {applied}" if applied else "", f" across dimensions = {self.dimensions}")
        printer.print_optional_attr_dict(["dimensions"])
        printer.write(" : ", ir.FunctionType.get(types_of(self.operands), types_of(self.results)))
        if not applied:
            printer.print_newline()
            printer.write(" reducer")
            for pair in zip(arguments[:count], arguments[count:], strict=True):
                for before, argument in zip(("(", ", "), pair, strict=True):
                    printer.write(before)
                    printer.print_region_argument(argument)
                printer.write(") ")
            printer.print_region(self.body, entry_arguments=False)
