target_sources(LatheEngine PRIVATE
  Conversion.cpp
  ConversionGuard.cpp
  Legalization.cpp
  PatternSets.cpp
  Watching.cpp
)
