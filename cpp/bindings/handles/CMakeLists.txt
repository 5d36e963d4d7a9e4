target_sources(_lathe PRIVATE
  Defaults.cpp
  Factory.cpp
  Frame.cpp
  Handles.cpp
  Mutations.cpp
  PythonHost.cpp
  SharedHost.cpp
  StaleChecks.cpp
)

# These reach into private fields of upstream's handles, and once into nanobind's table of instances.
set_source_files_properties(Defaults.cpp Factory.cpp Handles.cpp StaleChecks.cpp TARGET_DIRECTORY _lathe PROPERTIES
  COMPILE_OPTIONS "-fno-access-control;-isystem${NB_DIR}/src;-isystem${NB_DIR}/ext/robin_map/include")
