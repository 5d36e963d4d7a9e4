target_sources(LatheEngine PRIVATE
  KnownOps.cpp
  Arithmetic.cpp
  Expression.cpp
  Inference.cpp
  Matcher.cpp
  Number.cpp
  Replacement.cpp
  UserPattern.cpp
)
