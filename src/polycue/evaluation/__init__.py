"""Metrics, confidence intervals and significance tests for held-out predictions."""
