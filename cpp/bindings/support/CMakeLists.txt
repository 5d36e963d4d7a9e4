target_sources(_lathe PRIVATE
  Callback.cpp
  Interop.cpp
  Log.cpp
)
