target_sources(_lathe PRIVATE
  Dialects.cpp
  Hooks.cpp
  Interfaces.cpp
)
