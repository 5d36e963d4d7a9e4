target_sources(LatheEngine PRIVATE
  CallbackPass.cpp
)

lathe_add_engine_library(LatheOptMain OptMain.cpp)
target_link_libraries(LatheOptMain PUBLIC LatheInterpose)

# The engine's shared library lacks MlirOptMain and some of what it calls. That library comes before each
# archive, so the linker takes only the missing objects. One string, because CMake would reorder a list.
# The C++ library comes first, or a member of std::string would bring in a second pass manager.
set(archives ",-lstdc++")
foreach(name OptLib PluginsLib Debug Observers Pass IR Support RemarkStreamer)
  string(APPEND archives ",${LATHE_ENGINE_CAPI},${LATHE_MLIR_DIR}/lib/libMLIR${name}.a")
endforeach()
target_link_libraries(LatheOptMain INTERFACE "-Wl${archives},${LATHE_ENGINE_CAPI},${LATHE_LLVM_DIR}/lib/libLLVM.so")
