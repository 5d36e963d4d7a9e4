"""Other people's opt tools: running them, reading their logs, and reading their lit tests."""
