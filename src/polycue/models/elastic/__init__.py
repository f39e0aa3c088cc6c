"""Kernel ridge regression on dynamic time warping similarity and on summary statistics."""
