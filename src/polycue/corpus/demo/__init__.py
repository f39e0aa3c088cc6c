"""The built-in demo: a synthetic corpus of drawn people."""
