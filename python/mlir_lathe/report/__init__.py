"""What a run returns, and how tools follow runs."""
