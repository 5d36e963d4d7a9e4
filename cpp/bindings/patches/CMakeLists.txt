target_sources(_lathe PRIVATE
  Bases.cpp
  BorrowedContexts.cpp
  Classes.cpp
  Defaults.cpp
  Engine.cpp
  Factory.cpp
  Frame.cpp
  Handles.cpp
  Identity.cpp
  Interpose.cpp
  Mutators.cpp
  OtherDrivers.cpp
  Patches.cpp
  Readers.cpp
  Registry.cpp
  SymbolTables.cpp
  Threads.cpp
)

# Only these may reach into private fields of MLIR and of upstream's handles, and into nanobind's instances.
set_source_files_properties("${PROJECT_BINARY_DIR}/CMakeFiles/_lathe.dir/Unity/unity_patches_cxx.cxx"
  TARGET_DIRECTORY _lathe PROPERTIES
  COMPILE_OPTIONS "-fno-access-control;-isystem${NB_DIR}/src;-isystem${NB_DIR}/ext/robin_map/include")

target_sources(_main PRIVATE ContextWraps.cpp)
target_link_options(_main PRIVATE
  "LINKER:--wrap=_ZN4mlir11MLIRContextC1ERKNS_15DialectRegistryENS0_9ThreadingE"
  "LINKER:--wrap=_ZN4mlir11MLIRContext21appendDialectRegistryERKNS_15DialectRegistryE"
  "LINKER:--wrap=_ZN4mlir11MLIRContextD1Ev"
)
