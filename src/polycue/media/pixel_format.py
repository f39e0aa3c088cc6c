"""The pixel formats in which images are decoded. Importing this module loads no decoder."""

from typing import Literal

type PixelFormat = Literal["gray", "rgb", "depth"]
"""`gray` is (H, W) uint8, `rgb` (H, W, 3) uint8, and `depth` (H, W) uint16 sensor readings."""
