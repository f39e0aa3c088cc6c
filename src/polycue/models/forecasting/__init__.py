"""Forecasters of a stream's future samples, and a classifier built from forecasters."""
