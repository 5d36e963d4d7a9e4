target_sources(_lathe PRIVATE
  Library.cpp
)
