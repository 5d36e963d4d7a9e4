"""Patterns, rules, the rewriter, and the greedy and walk drivers."""
