target_sources(LatheEngine PRIVATE
  Text.cpp
  Verifier.cpp
)
