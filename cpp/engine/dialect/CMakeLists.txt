target_sources(LatheEngine PRIVATE
  Constraint.cpp
  DefinedDialect.cpp
  Definition.cpp
  FormatParser.cpp
  FormatPrinter.cpp
  OpInference.cpp
  OpModel.cpp
  OpParser.cpp
  OpTraits.cpp
  OpVerifier.cpp
)
