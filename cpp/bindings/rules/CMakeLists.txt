target_sources(_lathe PRIVATE
  Rules.cpp
)
