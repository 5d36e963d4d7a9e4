target_sources(LatheEngine PRIVATE
  CleanupWatcher.cpp
  Greedy.cpp
  GuardedRewriter.cpp
  Parallel.cpp
  PatternDriver.cpp
  PatternLibrary.cpp
  Preconditions.cpp
  Walk.cpp
)
