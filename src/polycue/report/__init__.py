"""Figures, tables and the results page."""
