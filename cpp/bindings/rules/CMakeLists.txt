target_sources(_lathe PRIVATE
  Reader.cpp
  Rules.cpp
)
