// tanh(relu(x * (scale * w1)^T + b1) * w2^T + b2). mlp.py fills in the constants that have names.
!hidden = tensor<16x48xf32>
!output = tensor<16x10xf32>

func.func @mlp(%x: tensor<16x32xf32>) -> !output {
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : !hidden
  %w1 = arith.constant {mlp.name = "w1"} dense<0.0> : tensor<48x32xf32>
  %scale = arith.constant {mlp.name = "scale"} dense<0.0> : tensor<48xf32>
  %b1 = arith.constant {mlp.name = "b1"} dense<0.0> : tensor<48xf32>
  %w2 = arith.constant {mlp.name = "w2"} dense<0.0> : tensor<10x48xf32>
  %b2 = arith.constant {mlp.name = "b2"} dense<0.0> : tensor<10xf32>

  %e0 = tensor.empty() : tensor<48x32xf32>
  %scales = linalg.broadcast ins(%scale : tensor<48xf32>) outs(%e0 : tensor<48x32xf32>) dimensions = [1]
  %scaled = linalg.mul ins(%w1, %scales : tensor<48x32xf32>, tensor<48x32xf32>)
                       outs(%e0 : tensor<48x32xf32>) -> tensor<48x32xf32>
  %e1 = tensor.empty() : tensor<32x48xf32>
  %t1 = linalg.transpose ins(%scaled : tensor<48x32xf32>) outs(%e1 : tensor<32x48xf32>) permutation = [1, 0]
  %e2 = tensor.empty() : !hidden
  %start1 = linalg.fill ins(%zero : f32) outs(%e2 : !hidden) -> !hidden
  %product1 = linalg.matmul ins(%x, %t1 : tensor<16x32xf32>, tensor<32x48xf32>) outs(%start1 : !hidden) -> !hidden
  %bias1 = linalg.broadcast ins(%b1 : tensor<48xf32>) outs(%e2 : !hidden) dimensions = [0]
  %sum1 = linalg.add ins(%product1, %bias1 : !hidden, !hidden) outs(%e2 : !hidden) -> !hidden
  %hidden = linalg.max ins(%sum1, %zeros : !hidden, !hidden) outs(%e2 : !hidden) -> !hidden

  %e3 = tensor.empty() : tensor<48x10xf32>
  %t2 = linalg.transpose ins(%w2 : tensor<10x48xf32>) outs(%e3 : tensor<48x10xf32>) permutation = [1, 0]
  %e4 = tensor.empty() : !output
  %start2 = linalg.fill ins(%zero : f32) outs(%e4 : !output) -> !output
  %product2 = linalg.matmul ins(%hidden, %t2 : !hidden, tensor<48x10xf32>) outs(%start2 : !output) -> !output
  %bias2 = linalg.broadcast ins(%b2 : tensor<10xf32>) outs(%e4 : !output) dimensions = [0]
  %sum2 = linalg.add ins(%product2, %bias2 : !output, !output) outs(%e4 : !output) -> !output
  %y = linalg.tanh ins(%sum2 : !output) outs(%e4 : !output) -> !output
  return %y : !output
}
