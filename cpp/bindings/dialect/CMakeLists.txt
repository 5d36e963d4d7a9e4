target_sources(_lathe PRIVATE
  Dialects.cpp
  Hooks.cpp
  Lookup.cpp
)
