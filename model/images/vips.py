"""Decoding with libvips, which shrinks a large picture as it reads, and lets other threads run meanwhile."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from model.images import flatten

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
OPAQUE = 0xFF000000  # and above, as an RGBA pixel. Most screenshots have an alpha channel, and do not use it


@cache
def loaders() -> Any:
    import pyvips

    pyvips.cache_set_max(0)  # it would keep pictures
    pyvips.concurrency_set(1)
    return pyvips.Image


def to_pillow(image: Any) -> Image.Image:
    return Image.frombytes(MODES[image.bands], (image.width, image.height), image.write_to_memory())


def shrunk(image: Any, factor: int) -> Image.Image:
    """Box-averaged. Alpha goes through Pillow, since libvips is slow to weight colours by it."""
    import pyvips

    mode = MODES[image.bands]
    if not mode.endswith("A"):
        return to_pillow(image.shrink(factor, factor, ceil=True))
    rows = pyvips.Region.new(image)

    def band(top: int, bottom: int) -> Image.Image:
        pixels = rows.fetch(0, top, image.width, bottom - top)
        its_mode = "RGBX" if mode == "RGBA" and np.frombuffer(pixels, "<u4").min() >= OPAQUE else mode
        return Image.frombuffer(its_mode, (image.width, bottom - top), pixels, "raw", its_mode, 0, 1)

    return flatten.reduced_in_bands(band, mode, (image.width, image.height), factor, factor)
