target_sources(LatheEngine PRIVATE
  Blame.cpp
  BlockOrder.cpp
  Checker.cpp
  ControlFlow.cpp
  Dominance.cpp
  Fingerprints.cpp
  StepCheck.cpp
)
