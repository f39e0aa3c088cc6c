"""Execution of a plan: Snakemake's jobs, the worker pool and the status report."""
