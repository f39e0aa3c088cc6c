"""One row of a benchmark table."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Measurement:
    """polycue's `value` and the `baseline_value` of a peer, a limit or a smaller input."""

    description: str
    value: float
    baseline: str
    baseline_value: float
    unit: str
    ratio: float

    @classmethod
    def from_costs(
        cls, description: str, value: float, baseline: str, baseline_value: float, unit: str
    ) -> Self:
        """Set `ratio` to `baseline_value / value`: above 1, polycue costs less."""
        return cls(description, value, baseline, baseline_value, unit, baseline_value / value)

    @classmethod
    def from_values(
        cls, description: str, value: float, baseline: str, baseline_value: float, unit: str
    ) -> Self:
        """Set `ratio` to `value / baseline_value`."""
        return cls(description, value, baseline, baseline_value, unit, value / baseline_value)

    def format_markdown_row(self) -> str:
        return (
            f"| {self.description} | {self.value:.4g} | {self.baseline} "
            f"| {self.baseline_value:.4g} | {self.unit} | {self.ratio:.2f} |"
        )
