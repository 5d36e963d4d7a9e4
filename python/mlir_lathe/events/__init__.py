"""What happened in a run, as typed records."""
