// RUN: %semi-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{needs at least one row and one column}}
!empty = !semi.matrix<0 x 2, min_plus>

// -----

// expected-error @+1 {{plus_times}}
!unknown = !semi.matrix<2 x 2, max_plus>

// -----

// expected-error @+1 {{cannot fill !semi.matrix<2 x 2, min_plus> from tensor<4xf64>}}
%0 = semi.constant dense<1.0> : tensor<4xf64> as !semi.matrix<2 x 2, min_plus>

// -----

// expected-error @+1 {{attribute 'value' must be}}
%0 = semi.constant dense<1.0> : tensor<2x2xf32> as !semi.matrix<2 x 2, min_plus>

// -----

func.func @shapes(%a: !semi.matrix<2 x 3, min_plus>) {
  // expected-error @+1 {{cannot multiply 3 columns by 2 rows}}
  %0 = semi.matmul %a, %a : !semi.matrix<2 x 3, min_plus>, !semi.matrix<2 x 3, min_plus>
  return
}

// -----

func.func @semirings(%a: !semi.matrix<2 x 2, min_plus>, %b: !semi.matrix<2 x 2, max_min>) {
  // expected-error @+1 {{cannot mix min_plus and max_min}}
  %0 = semi.matmul %a, %b : !semi.matrix<2 x 2, min_plus>, !semi.matrix<2 x 2, max_min>
  return
}

// -----

func.func @not_a_matrix(%a: tensor<2x2xf64>) {
  // expected-error @+1 {{operand #0 ('input') must be}}
  %0 = semi.transpose %a : tensor<2x2xf64>
  return
}

// -----

func.func @not_square(%a: !semi.matrix<2 x 3, min_plus>) {
  // expected-error @+1 {{needs a square matrix}}
  %0 = semi.power %a, 2 : !semi.matrix<2 x 3, min_plus>
  return
}

// -----

func.func @exponent(%a: !semi.matrix<2 x 2, min_plus>) {
  // expected-error @+1 {{needs a positive exponent}}
  %0 = semi.power %a, 0 : !semi.matrix<2 x 2, min_plus>
  return
}
