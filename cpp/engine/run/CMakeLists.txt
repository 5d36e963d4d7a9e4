target_sources(LatheEngine PRIVATE
  Ancestry.cpp
  Recorder.cpp
  Run.cpp
  Snapshot.cpp
)
