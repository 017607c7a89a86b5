"""A decoded picture of any mode, to a small and opaque one."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from model.images.framing import Size

BAND_PIXELS = 100_000  # fits the CPU's cache
SAMPLE_SIDE = 128
PALE = 20, 45  # how far from white the visible parts are, in levels: from lost on white, to plain on it


def _averageable_mode(image: Image.Image) -> str:
    grey = image.mode in {"1", "L", "LA", "La"}
    unused_alpha = image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255  # as in most screenshots
    if image.has_transparency_data and not unused_alpha:
        return "LA" if grey else "RGBA"
    return "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"


def reduced(image: Image.Image, across: int, down: int) -> Image.Image:
    """Box-averaged. Palettes and alpha are converted a band at a time, rather than as a second whole picture."""
    mode = _averageable_mode(image)
    if across == down == 1:
        return image if image.mode == mode else image.convert(mode)
    if mode == image.mode and not mode.endswith("A"):
        return image.reduce((across, down))

    def band(top: int, bottom: int) -> Image.Image:
        return image.crop((0, top, image.width, bottom)).convert(mode)

    return reduced_in_bands(band, mode, image.size, across, down)


def reduced_in_bands(
    band: Callable[[int, int], Image.Image], mode: str, size: Size, across: int, down: int
) -> Image.Image:
    """`band` gives the rows from a top to a bottom, and is asked for them in order."""
    width, height = size
    small = Image.new(mode, (math.ceil(width / across), math.ceil(height / down)))
    rows = down * math.ceil(BAND_PIXELS / width / down)
    for top in range(0, height, rows):
        small.paste(band(top, min(top + rows, height)).reduce((across, down)), (0, top // down))
    return small


def _ground(image: Image.Image) -> int:
    """White, unless what is visible is so pale that it was made for a dark page."""
    size = min(image.width, SAMPLE_SIDE), min(image.height, SAMPLE_SIDE)
    sample = np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("RGBA"), np.float32)
    colours, alpha = sample[..., :3], sample[..., 3]
    if not alpha.any():
        return 255
    from_white = np.sqrt(np.average(np.square(255 - colours).mean(axis=-1), weights=alpha))
    return round(float(np.interp(from_white, PALE, (0, 255))))


def opaque(image: Image.Image) -> Image.Image:
    if image.mode not in {"LA", "RGBA"}:
        return image
    mode = image.mode[:-1]
    canvas = Image.new(mode, image.size, (_ground(image),) * len(mode))
    canvas.paste(image.convert(mode), mask=image.getchannel("A"))
    return canvas
