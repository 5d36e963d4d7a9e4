target_sources(_lathe PRIVATE
  Actions.cpp
)
