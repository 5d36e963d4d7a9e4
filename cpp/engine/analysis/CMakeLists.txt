target_sources(LatheEngine PRIVATE
  Changes.cpp
  DataFlow.cpp
  Dominators.cpp
)
