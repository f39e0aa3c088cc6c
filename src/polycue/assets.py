"""Paths of the files that `polycue init` copies, and of the Snakemake rules."""

from pathlib import Path

_PACKAGED_DIRECTORY = Path(__file__).parent / "study"
ASSET_DIRECTORY = _PACKAGED_DIRECTORY if _PACKAGED_DIRECTORY.is_dir() else Path(__file__).parents[2]
"""Holds Snakefile, dvc.yaml, workflow/, profiles/ and presets/: in the wheel, or the checkout."""

RULES = str(ASSET_DIRECTORY / "workflow" / "pipeline.smk")
"""The file that every study's Snakefile includes."""
