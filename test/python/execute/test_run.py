"""`lathe-run`."""

import re
import sys
from pathlib import Path

import pytest

LATHE_RUN = Path(sys.executable).with_name("lathe-run")

PRINTS = """
memref.global "private" @data : memref<2x3xf32> = dense<[[1.0, 2.5, 3.0], [4.0, 5.0, 0xFFC00000]]>
func.func private @printMemrefF32(memref<*xf32>)
func.func private @rtclock() -> f64
func.func @main() -> f32 {
  %data = memref.get_global @data : memref<2x3xf32>
  %right = memref.subview %data[0, 1] [2, 2] [1, 1]
    : memref<2x3xf32> to memref<2x2xf32, strided<[3, 1], offset: 1>>
  %copy = memref.alloc() : memref<2x2xf32>
  memref.copy %right, %copy : memref<2x2xf32, strided<[3, 1], offset: 1>> to memref<2x2xf32>
  %any = memref.cast %copy : memref<2x2xf32> to memref<*xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  %v = arith.constant dense<[[1, -2], [3, 4]]> : vector<2x2xi8>
  vector.print %v : vector<2x2xi8>
  vector.print str "done\\n"
  %h = arith.constant 0.5 : f16
  vector.print %h : f16
  %t = call @rtclock() : () -> f64
  %past = arith.constant 1.0e9 : f64
  %later = arith.cmpf ogt, %t, %past : f64
  vector.print %later : i1
  %r = arith.constant 1.5 : f32
  return %r : f32
}"""


def test_it_prints_as_mlir_runner_does(run):
    process = run(LATHE_RUN, input=PRINTS)
    assert (process.returncode, process.err) == (0, "")
    assert re.sub("0x[0-9a-f]+", "", process.out) == (
        "Unranked Memref base@ =  rank = 2 offset = 0 sizes = [2, 2] strides = [2, 1] data = \n"
        "[[2.5,   3], \n [5,   -nan]]\n1.500000e+00\n( ( 1, -2 ), ( 3, 4 ) )\ndone\n0.5\n1\n"
    )


@pytest.mark.parametrize(
    ("prints", "strides"),
    [
        ("{print}", ["[2, 1]"]),
        ("{print} {print}", ["[3, 1]"] * 2),
        ("affine.for %i = 0 to 2 {{ {print} }}", ["[3, 1]"] * 2),
    ],
)
def test_a_printed_slice_is_a_copy_unless_it_is_read_again(run, prints, strides):
    prints = prints.format(print="func.call @printMemrefF32(%any) : (tensor<*xf32>) -> ()")
    process = run(
        LATHE_RUN,
        input=f"""
        func.func private @printMemrefF32(tensor<*xf32>)
        func.func @main() {{
          %all = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
          %left = tensor.extract_slice %all[0, 0] [2, 2] [1, 1] : tensor<2x3xf32> to tensor<2x2xf32>
          %any = tensor.cast %left : tensor<2x2xf32> to tensor<*xf32>
          {prints}
          return
        }}""",
    )
    assert re.findall(r"strides = (.*) data = \n\[\[1,   2\], \n \[4,   5\]\]", process.out) == strides


def test_plug_ins_and_passes_come_first(run, write):
    write(
        "plugin.py",
        """
        @lathe.register_pass("set-constants", op="func.func")
        def set_constants(op, to: int):
            op.entry_block.operations[0].attributes["value"] = ir.IntegerAttr.get(op.type.results[0], to)
        """,
    )
    source = "func.func @f() -> i32 { %r = arith.constant 1 : i32\n return %r : i32 }"
    process = run(LATHE_RUN, "-e", "f", "--load", "plugin.py", "--set-constants=to=-7", "--cse", input=source)
    assert (process.out, process.err) == ("-7\n", "")


def test_an_error_is_one_line(run):
    process = run(LATHE_RUN, input="func.func @f() { return }")
    assert process.returncode == 1
    assert process.err == "lathe-run: error: the module defines no function @main; it has @f\n"


def test_bytes_infinities_and_dashes_are_as_under_mlir_runner(run):
    source = """func.func private @printMemrefI8(memref<*xi8>) attributes {llvm.emit_c_interface}
    memref.global constant @bytes : memref<3xi8> = dense<[0, -1, 66]>
    func.func @start() -> f32 {
      %bytes = memref.get_global @bytes : memref<3xi8>
      %any = memref.cast %bytes : memref<3xi8> to memref<*xi8>
      call @printMemrefI8(%any) : (memref<*xi8>) -> ()
      %lowest = arith.constant 0xFF800000 : f32
      return %lowest : f32
    }"""
    process = run(LATHE_RUN, "--O3", "--e", "start", input=source)
    assert process.stdout.endswith(b"[\0,  \xff,  B]\n-INF\n"), process.err
