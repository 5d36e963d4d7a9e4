from low_bits import low_bits

import mlir_lathe as lathe
from mlir_lathe import analysis


@lathe.register_pass("describe")
def describe(module):
    for function in module.regions[0].blocks[0]:
        name = function.attributes["sym_name"].value
        result = function.regions[0].blocks[0].operations[-1].operands[0]
        bounds = analysis.integer_range(result, interprocedural=True)
        print(name, "calls", [callee.attributes["sym_name"].value for callee in analysis.callees(function)])
        print(f"{name} returns {low_bits[result]}, at most {bounds.umax}")
