target_sources(LatheEngine PRIVATE
  ActionScope.cpp
  Census.cpp
)
