target_sources(_lathe PRIVATE
  Drivers.cpp
  Outcome.cpp
  Patterns.cpp
  Rewriter.cpp
)
