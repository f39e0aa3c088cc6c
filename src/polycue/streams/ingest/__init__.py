"""The ingest step of each medium: check a file, and measure where it lies in time.

Each is a module of its own, so that a change to one reader recomputes no other medium.
"""
