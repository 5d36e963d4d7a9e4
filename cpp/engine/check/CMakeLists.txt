target_sources(LatheEngine PRIVATE
  BlockOrder.cpp
  Checker.cpp
  StepCheck.cpp
)
