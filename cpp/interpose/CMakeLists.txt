lathe_add_engine_library(LatheInterpose
  Imports.cpp
  PrivateState.cpp
  Repairs.cpp
  Traps.cpp
)
target_include_directories(LatheInterpose PUBLIC "${PROJECT_SOURCE_DIR}/cpp")
target_compile_options(LatheInterpose PRIVATE -fno-access-control)
set_target_properties(LatheInterpose PROPERTIES UNITY_BUILD ON)

# For `lathe-opt` alone.
add_library(LatheContextWraps INTERFACE)
target_sources(LatheContextWraps INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/ContextWraps.cpp")
target_link_options(LatheContextWraps INTERFACE
  "LINKER:--wrap=_ZN4mlir11MLIRContextC1ERKNS_15DialectRegistryENS0_9ThreadingE"
  "LINKER:--wrap=_ZN4mlir11MLIRContext21appendDialectRegistryERKNS_15DialectRegistryE"
  "LINKER:--wrap=_ZN4mlir11MLIRContextD1Ev"
)
