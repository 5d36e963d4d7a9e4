target_sources(LatheEngine PRIVATE
  Ancestry.cpp
  Run.cpp
  Snapshot.cpp
)
