target_sources(_lathe PRIVATE
  Converter.cpp
  Driver.cpp
  Patterns.cpp
)
