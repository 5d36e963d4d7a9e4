target_sources(LatheEngine PRIVATE
  Drivers.cpp
  GuardedRewriter.cpp
  Harness.cpp
  Parallel.cpp
  PatternLibrary.cpp
  Preconditions.cpp
)
