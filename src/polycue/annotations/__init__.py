"""Readers and writers of timed labels, with one module per file format."""
