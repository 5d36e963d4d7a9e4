!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // Four rows at a time go through both layers.
    %return = transform.structured.match ops{["func.return"]} in %root : (!op) -> !op
    %last = transform.get_producer_of_operand %return[0] : (!op) -> !op
    %tile, %loop = transform.structured.fuse %last tile_sizes [4] : (!op) -> (!op, !for)

    // The rows that are left over get a loop of their own, so the main one has static shapes.
    %main, %rest = transform.loop.peel %loop : (!for) -> (!op, !op)
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.canonicalization
    } : !op

    %vectors = transform.structured.vectorize_children_and_apply_patterns %function : (!op) -> !op
    transform.apply_patterns to %vectors {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
      transform.apply_patterns.vector.lower_outerproduct
    } : !op
    transform.yield
  }
}
