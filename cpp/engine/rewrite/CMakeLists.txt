target_sources(LatheEngine PRIVATE
  CleanupWatcher.cpp
  Greedy.cpp
  GuardedRewriter.cpp
  PatternDriver.cpp
  PatternLibrary.cpp
  Preconditions.cpp
  Walk.cpp
)
