"""Measuring files as tidy tables, with no study, labels or model."""
