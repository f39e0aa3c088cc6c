"""Combinations of the trained models of a task."""
