target_sources(LatheEngine PRIVATE
  Arith.cpp
  Arithmetic.cpp
  Expression.cpp
  Inference.cpp
  Linalg.cpp
  Matcher.cpp
  Number.cpp
  OpFacts.cpp
  Replacement.cpp
  UserPattern.cpp
)
