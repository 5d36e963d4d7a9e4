target_sources(LatheEngine PRIVATE
  LinePrinter.cpp
  Mirror.cpp
  Tracer.cpp
)
