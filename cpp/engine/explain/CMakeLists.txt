target_sources(LatheEngine PRIVATE
  CleanupWatcher.cpp
  History.cpp
  StateHash.cpp
)
