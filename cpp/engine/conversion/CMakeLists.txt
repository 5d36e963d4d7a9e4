target_sources(LatheEngine PRIVATE
  BranchTypes.cpp
  Conversion.cpp
  ConversionGuard.cpp
  Legalization.cpp
  PatternSets.cpp
  Watching.cpp
)
