"""What every layer needs: errors, queries on IR, pipelines and child processes."""
