target_sources(LatheEngine PRIVATE
  Names.cpp
  Text.cpp
  Verifier.cpp
)
