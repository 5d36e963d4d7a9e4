// LLVM calls these to round to bf16, and libgcc has them only from version 13.

llvm.func weak @__truncsfbf2(%x: f32) -> bf16 {
  %double = llvm.fpext %x : f32 to f64
  %result = llvm.call @__truncdfbf2(%double) : (f64) -> bf16
  llvm.return %result : bf16
}

// Adding a large number and taking it away again leaves eight digits, rounded in the processor's direction.
llvm.func weak @__truncdfbf2(%x: f64) -> bf16 {
  %exponent = llvm.mlir.constant(0x7ff0000000000000 : i64) : i64
  %least = llvm.mlir.constant(0x3810000000000000 : i64) : i64  // 2**-126
  %most = llvm.mlir.constant(0x47f0000000000000 : i64) : i64  // 2**128
  %spare_digits = llvm.mlir.constant(0x02d0000000000000 : i64) : i64  // 45, as an exponent
  %sixteen = llvm.mlir.constant(16 : i32) : i32
  %bits = llvm.bitcast %x : f64 to i64
  %power = llvm.and %bits, %exponent : i64
  %raised = llvm.intr.umax(%power, %least) : (i64, i64) -> i64
  %clamped = llvm.intr.umin(%raised, %most) : (i64, i64) -> i64
  %large_bits = llvm.add %clamped, %spare_digits : i64
  %size = llvm.bitcast %large_bits : i64 to f64
  %large = llvm.intr.copysign(%size, %x) : (f64, f64) -> f64
  %sum = llvm.fadd %x, %large : f64
  %rounded = llvm.fsub %sum, %large : f64
  %signed = llvm.intr.copysign(%rounded, %x) : (f64, f64) -> f64
  %single = llvm.fptrunc %signed : f64 to f32
  %single_bits = llvm.bitcast %single : f32 to i32
  %high = llvm.lshr %single_bits, %sixteen : i32
  %short = llvm.trunc %high : i32 to i16
  %result = llvm.bitcast %short : i16 to bf16
  llvm.return %result : bf16
}
