target_sources(LatheEngine PRIVATE
  Ancestry.cpp
  BlockOrder.cpp
  Checker.cpp
  CleanupWatcher.cpp
  Dominance.cpp
  Fingerprints.cpp
  HandleKeeper.cpp
  History.cpp
  LocalCheck.cpp
  QuickChecks.cpp
  Run.cpp
  Screen.cpp
  Snapshot.cpp
  Verifier.cpp
)
