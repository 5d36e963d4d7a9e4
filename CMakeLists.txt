cmake_minimum_required(VERSION 3.21)
project(mlir-lathe LANGUAGES CXX)

include(cmake/Engine.cmake)

add_subdirectory(cpp/interpose)

lathe_add_engine_library(LatheEngine)
target_link_libraries(LatheEngine PUBLIC LatheInterpose)

lathe_add_extension(_lathe cpp/bindings/Module.cpp)
target_link_libraries(_lathe PRIVATE LatheEngine)

# Each folder adds its sources to one of the two targets.
foreach(folder support run check actions analysis tools rules rewrite conversion dialect interfaces library trace)
  add_subdirectory(cpp/engine/${folder})
endforeach()
foreach(folder support actions analysis tools patches rules rewrite conversion dialect library)
  add_subdirectory(cpp/bindings/${folder})
endforeach()

# `check-layers` fails to link if a layer calls anything above it, Python included.
lathe_check_stands_alone(LatheInterpose)
lathe_check_stands_alone(LatheEngine)

install(TARGETS _lathe LIBRARY DESTINATION mlir_lathe)

# Types for `mlir`. A package of stubs hides upstream's own from pyright, so it gets the engine's too.
install(DIRECTORY stubs/ DESTINATION mlir-stubs)
install(DIRECTORY "${LATHE_MLIR_DIR}/_mlir_libs" DESTINATION mlir-stubs
  FILES_MATCHING PATTERN "*.pyi" PATTERN include EXCLUDE PATTERN __pycache__ EXCLUDE)

# Most of the compiler's work is on MLIR's headers. So it reads them once, and instantiates their templates for
# a few large files.
set(common_headers
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/BuiltinTypes.h>
  <mlir/IR/Dominance.h>
  <mlir/IR/ExtensibleDialect.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/OpImplementation.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Interfaces/ControlFlowInterfaces.h>
  <mlir/Interfaces/FunctionInterfaces.h>
  <mlir/Interfaces/InferTypeOpInterface.h>
  <mlir/Interfaces/SideEffectInterfaces.h>
  <mlir/Transforms/DialectConversion.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>
  <llvm/Support/FormatVariadic.h>
)
target_precompile_headers(LatheEngine PRIVATE ${common_headers})
target_precompile_headers(_lathe PRIVATE <bindings/base/Upstream.h> ${common_headers})
lathe_compile_together(LatheEngine dialect)
lathe_compile_together(_lathe patches)
