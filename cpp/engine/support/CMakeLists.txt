target_sources(LatheEngine PRIVATE
  Assertions.cpp
  Names.cpp
  Text.cpp
)
