target_sources(LatheEngine PRIVATE
  AttrSyntax.cpp
  CallInterfaces.cpp
  Constraint.cpp
  ControlFlowInterfaces.cpp
  CustomParser.cpp
  DefinedDialect.cpp
  Definition.cpp
  FormatParser.cpp
  FormatPrinter.cpp
  Inliner.cpp
  OpFields.cpp
  OpModel.cpp
  OpTraits.cpp
  Parametric.cpp
  StaticInterfaces.cpp
)
