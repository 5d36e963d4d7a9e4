target_sources(LatheEngine PRIVATE
  Recorder.cpp
  Run.cpp
  Snapshot.cpp
)
