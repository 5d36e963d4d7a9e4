// LLVM calls these to round to bf16, and libgcc has them only from version 13.

llvm.func @__truncsfbf2(%x: f32) -> bf16 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %sixteen = llvm.mlir.constant(16 : i32) : i32
  %almost_half = llvm.mlir.constant(0x7fff : i32) : i32
  %quiet = llvm.mlir.constant(0x400000 : i32) : i32
  %bits = llvm.bitcast %x : f32 to i32
  // Adding the last bit that is kept sends a tie to the even neighbour.
  %kept = llvm.lshr %bits, %sixteen : i32
  %odd = llvm.and %kept, %one : i32
  %bias = llvm.add %almost_half, %odd : i32
  %rounded = llvm.add %bits, %bias : i32
  %is_nan = llvm.fcmp "uno" %x, %x : f32
  %nan = llvm.or %bits, %quiet : i32
  %chosen = llvm.select %is_nan, %nan, %rounded : i1, i32
  %high = llvm.lshr %chosen, %sixteen : i32
  %short = llvm.trunc %high : i32 to i16
  %result = llvm.bitcast %short : i16 to bf16
  llvm.return %result : bf16
}

// Goes through f32 by rounding to odd, after which a second rounding does no harm.
llvm.func @__truncdfbf2(%x: f64) -> bf16 {
  %near = llvm.fptrunc %x : f64 to f32
  %back = llvm.fpext %near : f32 to f64
  %size = llvm.intr.fabs(%x) : (f64) -> f64
  %back_size = llvm.intr.fabs(%back) : (f64) -> f64
  %grew = llvm.fcmp "ogt" %back_size, %size : f64
  %inexact = llvm.fcmp "one" %back, %x : f64
  %bits = llvm.bitcast %near : f32 to i32
  %excess = llvm.zext %grew : i1 to i32
  %sticky = llvm.zext %inexact : i1 to i32
  %cut = llvm.sub %bits, %excess : i32
  %odd = llvm.or %cut, %sticky : i32
  %single = llvm.bitcast %odd : i32 to f32
  %result = llvm.call @__truncsfbf2(%single) : (f32) -> bf16
  llvm.return %result : bf16
}
