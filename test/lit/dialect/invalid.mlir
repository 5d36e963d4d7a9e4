// RUN: lathe-opt %s --load %S/Inputs/ring.py --split-input-file --verify-diagnostics

// expected-error @below {{'ring.new' op result #0 ('buffer') must be Buffer, but got 'i8'}}
%b = ring.new : i8

// -----

// expected-error @below {{'ring.buffer' needs a positive size}}
%b = ring.new : !ring.buffer<0, i8>

// -----

func.func @f(%b: !ring.buffer<4, i8>, %x: f32) {
  // expected-error @below {{'ring.push' op can only push i8}}
  ring.push %b[%x] : !ring.buffer<4, i8>, f32
  return
}

// -----

func.func @f(%b: !ring.buffer<4, i8>) {
  // expected-error @below {{expected attribute 'when_full', which is "drop" or "overwrite"}}
  ring.push %b[] when_full wait : !ring.buffer<4, i8>
  return
}
