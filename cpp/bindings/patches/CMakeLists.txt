target_sources(_lathe PRIVATE
  BorrowedContexts.cpp
  Classes.cpp
  Factory.cpp
  Frame.cpp
  Handles.cpp
  Mutators.cpp
  Patches.cpp
  Readers.cpp
  Registry.cpp
  SymbolTables.cpp
)

# Only these may reach into private fields of MLIR and of upstream's handles, and into nanobind's instances.
set_source_files_properties("${PROJECT_BINARY_DIR}/CMakeFiles/_lathe.dir/Unity/unity_patches_cxx.cxx"
  TARGET_DIRECTORY _lathe PROPERTIES
  COMPILE_OPTIONS "-fno-access-control;-isystem${NB_DIR}/src;-isystem${NB_DIR}/ext/robin_map/include")
