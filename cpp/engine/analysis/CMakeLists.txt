target_sources(LatheEngine PRIVATE
  Changes.cpp
  DataFlow.cpp
  Dominators.cpp
  FixedPoint.cpp
  Liveness.cpp
  Scope.cpp
  Structure.cpp
  SymbolUsers.cpp
)
