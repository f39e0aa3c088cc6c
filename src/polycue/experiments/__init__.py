"""Experiments: sweeps over a study's parameters."""
