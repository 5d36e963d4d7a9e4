target_sources(_lathe PRIVATE
  Parse.cpp
)
