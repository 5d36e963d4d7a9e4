target_sources(_lathe PRIVATE
  Callback.cpp
  Interop.cpp
  Interpose.cpp
)
