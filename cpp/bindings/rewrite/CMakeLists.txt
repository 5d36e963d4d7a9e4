target_sources(_lathe PRIVATE
  Drivers.cpp
  Patterns.cpp
  Rewriter.cpp
)
