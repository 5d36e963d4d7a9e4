target_sources(LatheEngine PRIVATE
  BranchTypes.cpp
  Casts.cpp
  Conversion.cpp
  ConversionGuard.cpp
  Legalization.cpp
  MemRefAccess.cpp
  PatternSets.cpp
  Provenance.cpp
  Target.cpp
  UserConversionPattern.cpp
  Watching.cpp
)
