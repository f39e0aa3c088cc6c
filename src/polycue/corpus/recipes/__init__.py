"""Adapters that read public data sets in their native layout."""
