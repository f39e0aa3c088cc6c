"""Readers of the files that named devices and tools write, one module for each."""
