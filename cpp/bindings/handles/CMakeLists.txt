target_sources(_lathe PRIVATE
  Frame.cpp
  Handles.cpp
  Mutations.cpp
  PythonHost.cpp
  StaleChecks.cpp
)

# Handles.cpp rewrites private fields of upstream's handles, and reads nanobind's table of instances once.
set_source_files_properties(Handles.cpp TARGET_DIRECTORY _lathe PROPERTIES
  COMPILE_OPTIONS "-fno-access-control;-isystem${NB_DIR}/src;-isystem${NB_DIR}/ext/robin_map/include")
