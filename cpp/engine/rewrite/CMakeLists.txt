target_sources(LatheEngine PRIVATE
  Drivers.cpp
  GuardedRewriter.cpp
  Harness.cpp
  Matcher.cpp
  Parallel.cpp
  PatternLibrary.cpp
  Preconditions.cpp
  Replacement.cpp
)
