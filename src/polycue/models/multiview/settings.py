"""The parameters that the estimator and the pipeline model share."""

from typing import Literal

from pydantic import Field

from polycue.settings import Settings

Method = Literal["mvle", "raw", "cca_lda", "pls", "mvda"]


class MultiviewSettings(Settings):
    """The method that finds the common space, and the layer sizes of the network."""

    method: Method = "mvle"
    """The method that finds the common space: mvle, or one of the baselines cca_lda, pls, mvda
    and raw (no common space)."""
    dimensions: int | None = Field(default=None, ge=1, le=500)
    """The maximum dimension of the common space; by default twice the number of classes."""
    neighbours: int | None = Field(default=None, ge=1, le=200)
    """K, the number of neighbours of each sample; by default a quarter of the median class size,
    limited to between 3 and 15."""
    hidden: int | None = Field(default=None, ge=1, le=20_000)
    """Hidden units of the network that maps a view into the common space; by default 3,000,
    decreasing to 800 for large data sets."""
    classifier_hidden: int = Field(default=500, ge=1, le=20_000)
    """Hidden units of the classifier."""
