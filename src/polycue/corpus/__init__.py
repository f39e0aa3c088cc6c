"""Recordings and their labels: manifests, recipes for public data sets, splits and the demo."""
