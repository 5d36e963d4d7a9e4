target_sources(LatheEngine PRIVATE
  Drivers.cpp
  GuardedRewriter.cpp
  Matcher.cpp
  PatternLibrary.cpp
  Preconditions.cpp
  Replacement.cpp
)
