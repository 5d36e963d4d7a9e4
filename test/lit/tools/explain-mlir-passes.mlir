// RUN: lathe-opt %s --canonicalize --flatten-memref --convert-math-to-libm --explain --split-input-file --verify-diagnostics

// expected-warning @below {{[dead-code] the driver erased 1 op as dead code, which left the body empty}}
%unused = arith.constant 1 : i32

// -----

func.func @a_folder_of_mlirs(%a: memref<4xf32>, %b: memref<8xf32>) {
  %0 = memref.cast %a : memref<4xf32> to memref<?xf32>
  %1 = memref.cast %b : memref<8xf32> to memref<?xf32>
  // expected-error @below {{[invalid-ir] the folder of 'memref.copy' in pass 'canonicalize' left IR}}
  // expected-error @below {{requires the same shape}}
  memref.copy %0, %1 : memref<?xf32> to memref<?xf32>
  return
}

// -----

func.func @a_pattern_of_mlirs(%n: index) -> memref<?x?xf32> {
  // expected-error @below {{[invalid-ir] MLIR's pattern 'MemRefRewritePattern<memref::AllocOp>' in pass 'flatten-memref'}}
  // expected-error @below {{incorrect number of dynamic sizes}}
  %0 = memref.alloc(%n, %n) : memref<?x?xf32>
  return %0 : memref<?x?xf32>
}

// -----

func.func @a_pattern_that_was_taken_back(%a: vector<2xf80>) -> vector<2xf80> {
  // expected-error @below {{failed to legalize operation 'math.sin'}}
  // expected-error @below {{[generated-illegal] pass 'convert-math-to-libm' could not legalize 'math.sin'}}
  %0 = math.sin %a : vector<2xf80>
  return %0 : vector<2xf80>
}
