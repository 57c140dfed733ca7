"""Self-contained pages of a search, an agent's run, a benchmark and training."""
