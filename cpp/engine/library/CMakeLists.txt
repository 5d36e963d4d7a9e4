target_sources(LatheEngine PRIVATE
  RewriteSets.cpp
  Tiling.cpp
)

# The engine's shared library lacks math's approximations and simplifications. It comes first, so the linker
# takes only those from the archive. One string, because CMake would reorder a list.
target_link_libraries(LatheEngine INTERFACE
  "-Wl,${LATHE_ENGINE_CAPI},${LATHE_MLIR_DIR}/lib/libMLIRMathTransforms.a,${LATHE_ENGINE_CAPI}")
