target_sources(_lathe PRIVATE
  Analysis.cpp
)
