"""Decoding with libvips, which shrinks a large picture as it reads, and lets other threads run meanwhile."""

from functools import cache
from typing import Any

from PIL import Image

from model.images.framing import Region, Size
from model.images.source import scaled

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


@cache
def loaders() -> Any:
    import pyvips

    pyvips.cache_set_max(0)  # it would keep pictures
    pyvips.concurrency_set(1)
    return pyvips.Image


def to_pillow(image: Any, region: Region | None, full: Size) -> Image.Image:
    """`region` is within the picture at its `full` size."""
    if region:
        region = scaled(region, full, (image.width, image.height))
        image = image.crop(region.left, region.top, *region.size)
    return Image.frombytes(MODES[image.bands], (image.width, image.height), image.write_to_memory())
