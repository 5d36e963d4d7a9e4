target_sources(_lathe PRIVATE
  Bases.cpp
  Dialects.cpp
  Hooks.cpp
  Lookup.cpp
)
