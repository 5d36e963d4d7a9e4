target_sources(_lathe PRIVATE
  Errors.cpp
)
