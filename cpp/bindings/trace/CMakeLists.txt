target_sources(_lathe PRIVATE
  Recording.cpp
)
