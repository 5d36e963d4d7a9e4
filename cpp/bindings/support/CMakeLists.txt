target_sources(_lathe PRIVATE
  Callback.cpp
  Interop.cpp
  Outcome.cpp
  PythonHost.cpp
)
