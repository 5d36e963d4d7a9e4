cmake_minimum_required(VERSION 3.21)
project(mlir-lathe LANGUAGES CXX)

include(cmake/Engine.cmake)

lathe_add_engine_library(LatheEngine)
target_include_directories(LatheEngine PUBLIC cpp)

lathe_add_extension(_lathe cpp/bindings/Module.cpp)
target_link_libraries(_lathe PRIVATE LatheEngine)

# Each folder adds its sources to one of the two targets.
foreach(topic support actions analysis conversion dialect library rewrite rules tools trace)
  add_subdirectory(cpp/engine/${topic})
  add_subdirectory(cpp/bindings/${topic})
endforeach()
add_subdirectory(cpp/bindings/reduce)

add_subdirectory(cpp/engine/run)
add_subdirectory(cpp/bindings/handles)

install(TARGETS _lathe LIBRARY DESTINATION mlir_lathe)

target_precompile_headers(LatheEngine PRIVATE <engine/support/Precompiled.h>)
target_precompile_headers(_lathe PRIVATE <bindings/support/Upstream.h> <engine/support/Precompiled.h>)
