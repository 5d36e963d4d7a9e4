target_sources(LatheEngine PRIVATE
  Ancestry.cpp
  Text.cpp
  Verifier.cpp
)
