"""Detect, track and align a face."""
