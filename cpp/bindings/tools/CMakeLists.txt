target_sources(_lathe PRIVATE
  Parse.cpp
  Passes.cpp
)

lathe_add_extension(_main OptModule.cpp)
target_link_libraries(_main PRIVATE LatheOptMain LatheContextWraps)
target_link_options(_main PRIVATE "LINKER:--as-needed")
install(TARGETS _main LIBRARY DESTINATION _lathe_opt)
