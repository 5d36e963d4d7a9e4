target_sources(LatheEngine PRIVATE
  AttrSyntax.cpp
  CallInterfaces.cpp
  Constraint.cpp
  ControlFlowInterfaces.cpp
  CustomSyntax.cpp
  DefinedDialect.cpp
  Definition.cpp
  FormatParser.cpp
  FormatPrinter.cpp
  Inliner.cpp
  OpInference.cpp
  OpModel.cpp
  OpTraits.cpp
  OpVerifier.cpp
  Parametric.cpp
  StaticInterfaces.cpp
)
