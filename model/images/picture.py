"""One picture, from its header to a network's input."""

import math
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image

from model.errors import (
    DamagedPictureError,
    OversizedPictureError,
    PictureError,
    UnsupportedPictureError,
    one_line,
)
from model.images import colour
from model.images.formats import MAX_PIXELS, SEND, require_format
from model.images.framing import Framing
from model.images.jpeg import Jpeg
from model.images.resize import resize
from model.values import Array

BASELINE_ALLOWANCE = 4  # a baseline JPEG is never held at full size, so it may have this many times the pixels
REDUCING_GAP = 3  # box-averaging to three times the target, then filtering, looks the same as filtering alone
DEEP_HEIC_BYTES = 6  # more for each pixel, above 8 bits
ROW_BYTES = 24  # a row's pointer, or a pixel's place in the row buffers
BAND_PIXELS = 100_000  # fits the CPU's cache
MAX_SIDE = 1_000_000
TILE_WIDTH, TILE_LENGTH = 322, 323  # TIFF tags
METADATA = {"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"}
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _loaded(source: Image.Image | Jpeg) -> Image.Image:
    if isinstance(source, Jpeg):
        return source.decoded()
    colour.scale_colour_key(source)
    source.load()
    return source


def _reduced(image: Image.Image, across: int, down: int) -> Image.Image:
    """Box-averaged. Palettes and alpha are converted a band at a time, rather than as a second whole picture."""
    if across == down == 1:
        return colour.to_shrinkable(image)
    mode = colour.shrinkable_mode(image)
    if mode == image.mode and not mode.endswith("A"):
        return image.reduce((across, down))
    small = Image.new(mode, (math.ceil(image.width / across), math.ceil(image.height / down)))
    rows = down * math.ceil(BAND_PIXELS / image.width / down)
    for top in range(0, image.height, rows):
        band = colour.to_shrinkable(image.crop((0, top, image.width, min(top + rows, image.height))))
        small.paste(band.reduce((across, down)), (0, top // down))
    return small


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Pillow has already turned a TIFF, and libheif a HEIC. Unreadable metadata counts as none."""
    if image.format not in {"TIFF", "HEIF"} and not METADATA.isdisjoint(image.info):
        with suppress(Exception):
            return TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


class Picture:
    """Reads only the header at first, so that `memory` is known before any is spent. Decodes once."""

    def __init__(self, data: bytes, framing: Framing, max_pixels: int = MAX_PIXELS) -> None:
        self._format = require_format(data)
        self._framing = framing
        self._side = framing.least_side
        try:
            self._source = self._format.open(data)
            self.memory = len(data) + self._plan(max_pixels)
            """Bytes that decoding will need, at most."""
        except Exception as error:
            raise self._explain(error) from None

    def _plan(self, max_pixels: int) -> int:
        """Checks the size, chooses a JPEG's scale, and returns the memory that the pixels will take."""
        source = self._source
        pixels = math.prod(source.size)
        if isinstance(source, Jpeg):
            self._check(pixels, max_pixels * (BASELINE_ALLOWANCE if source.single_pass else 1))
            source.reduce_to(self._side)
            pixels, extra, keyed = math.prod(source.size), source.working_memory(), False
        else:
            if tags := getattr(source, "tag_v2", None):  # a tile may be larger than its picture
                pixels = max(pixels, tags.get(TILE_WIDTH, 0) * tags.get(TILE_LENGTH, 0))
            self._check(pixels, max_pixels)
            extra, keyed = ROW_BYTES * sum(source.size), "transparency" in source.info
            extra += pixels * DEEP_HEIC_BYTES * (source.info.get("bit_depth", 8) > 8)
        converted = keyed or source.mode not in {"L", "RGB"}
        return extra + pixels * (self._format.converted_bytes if converted else self._format.plain_bytes)

    def _check(self, pixels: int, limit: int) -> None:
        if pixels > limit:
            raise OversizedPictureError(
                f"The {self._format.name} picture has {pixels / 1e6:,.4g} megapixels, "
                f"and the limit for its kind is {limit / 1e6:,.4g}. Send a smaller copy."
            )
        if max(self._source.size) > MAX_SIDE:
            raise OversizedPictureError(f"The picture is over {MAX_SIDE:,} pixels long. Send a smaller copy.")

    def pixels(self) -> Array:
        """The network's input: `height x width x 3`, uint8."""
        image, profile = self._upright()
        if image.width * image.height < self._framing.width * self._framing.height:
            image, profile = colour.to_srgb(image, profile), None  # colour work goes where pixels are fewest
        return np.asarray(colour.to_srgb(resize(image, self._framing), profile))

    def whole(self) -> Image.Image:
        """Upright sRGB in its own proportions, no smaller than the framing needs."""
        return colour.to_srgb(*self._upright(keep_shape=True))

    def _upright(self, keep_shape: bool = False) -> tuple[Image.Image, object]:
        try:
            source = _loaded(self._source)
            del self._source  # so that its memory goes when this returns
            image = colour.from_deep_grey(source) if source.mode.startswith(("I", "F")) else source
            factors = [max(side // (REDUCING_GAP * self._side), 1) for side in image.size]
            across, down = [min(factors)] * 2 if keep_shape or self._framing.crop else factors
            image = colour.on_white(_reduced(image, across, down))
        except Exception as error:
            raise self._explain(error) from None
        turn = _turn(source)
        return image if turn is None else image.transpose(turn), source.info.get("icc_profile")

    def _explain(self, error: Exception) -> PictureError:
        """Decoders raise nearly every built-in type of exception."""
        name, reason = self._format.name, one_line(error)
        if isinstance(error, PictureError):
            return error
        if isinstance(error, Image.DecompressionBombError | MemoryError):
            return OversizedPictureError(f"The {name} picture has too many megapixels. Send a smaller copy.")
        if reason.lower().startswith(("unsupported", "unknown pixel mode")):
            return UnsupportedPictureError(f"This is a kind of {name} that Tenfold cannot read ({reason}). {SEND}")
        return DamagedPictureError(f"The {name} picture is damaged or cut short ({reason}). Send the whole file.")


def decode(data: bytes, framing: Framing, max_pixels: int = MAX_PIXELS) -> Array:
    return Picture(data, framing, max_pixels).pixels()
