"""The graph of work, and the keys that name its artifacts."""
