"""Thin shells that read artifacts, compute and write artifacts."""
