"""Which format some bytes are in, and how to open it. No other Pillow decoder is reachable from here."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from PIL import GifImagePlugin, Image, PngImagePlugin

from model.errors import EmptyPictureError, OversizedPictureError, UnsupportedPictureError
from model.images.jpeg import Jpeg

MAX_PIXELS = 52_000_000  # "50-megapixel" sensors have up to 51.4 million
MAX_READS = 1_000_000
SEND = "Send a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC picture."

PngImagePlugin.MAX_TEXT_CHUNK = 8 << 20  # also bounds ICC profiles, which can pass the default 1 MiB
PngImagePlugin.MAX_TEXT_MEMORY = 16 << 20
warnings.filterwarnings("ignore", module=r"PIL\.")  # odd metadata is not the operator's concern


class _Metered(io.BytesIO):
    """Pillow parses containers in Python, so millions of tiny chunks would take minutes and gigabytes."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise OversizedPictureError("The picture is split into too many pieces. Save it again as PNG or JPEG.")
        return io.BytesIO.read(self, size)


def _pillow(plugin: str) -> Callable[[bytes], Image.Image]:
    """Plugins are imported when first needed, which keeps start-up short."""

    @cache
    def opener() -> Any:
        return getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")

    return lambda data: opener()(_Metered(data))


class _FirstGifFrame(GifImagePlugin.GifImageFile):
    """Pillow would fill a whole canvas for the second frame while opening, before any limit is checked."""

    disposal_method = property(lambda _: 0, lambda _, __: None)


def _open_heic(data: bytes) -> Image.Image:
    from pillow_heif import HeifImageFile

    return HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes
    open: Callable[[bytes], Image.Image | Jpeg]
    plain_bytes: int
    """Peak memory for each pixel, measured on opaque 8-bit colour or grey."""
    converted_bytes: int
    """The same for alpha, palettes, deep grey and CMYK."""


FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", Jpeg, 4, 8),
    Format("PNG", rb"\x89PNG", _pillow("Png"), 4, 12),
    Format("WebP", rb"RIFF....WEBP", _pillow("WebP"), 16, 16),
    Format("GIF", rb"GIF8[79]a", lambda data: _FirstGifFrame(_Metered(data)), 2, 10),
    Format("BMP", rb"BM.{12}[\x0c-\x7c]\0\0\0", _pillow("Bmp"), 4, 12),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", _pillow("Tiff"), 14, 16),
    Format("AVIF", rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs])", _pillow("Avif"), 14, 17),
    Format("HEIC", rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)", _open_heic, 11, 15),
)
_SIGNATURES = re.compile(b"|".join(b"(%s)" % each.signature for each in FORMATS), re.DOTALL)

OTHERS = {
    rb"%PDF": "a PDF document",
    rb"(?i:.{0,400}<svg)": "an SVG drawing",
    rb"....ftypcrx ": "a camera's raw file",
    rb"....(?:ftyp|moov|mdat)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01[\xb3\xba]|FLV\x01": "a video",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL picture",
    rb"\0\0\0\x0cjP  |\xffO\xffQ": "a JPEG 2000 picture",
    rb"8BPS": "a Photoshop document",
    rb"PK\x03\x04|\x1f\x8b": "a compressed archive",
    rb"(?:\xef\xbf\xbd){2}|\xef\xbf\xbdPNG|\xc3\xbf\xc3\x98|\xc2\x89PNG": "a picture mangled by being read as text",
    rb"data:image/|/9j/|iVBORw0K": "base64 text",
    rb"https?://": "a URL, and Tenfold never fetches one",
    rb"--\S+\r\nContent-": "a form whose Content-Type header does not say multipart/form-data",
    rb"\s*[\[{]\s*[\"{\[\]}]": "JSON text",
    rb"\xff\xfe|[^\0-\x08\x0e-\x1f]*\Z": "text",
}


def identify(data: bytes) -> Format | None:
    match = _SIGNATURES.match(data)
    return FORMATS[match.lastindex - 1] if match and match.lastindex else None


def require_format(data: bytes) -> Format:
    """The format, or an error that says what arrived instead."""
    if found := identify(data):
        return found
    if not data:
        raise EmptyPictureError(f"The file is empty. {SEND}")
    kinds = (kind for pattern, kind in OTHERS.items() if re.match(pattern, data[:512], re.DOTALL))
    raise UnsupportedPictureError(f"This is {next(kinds, 'not a picture in a format that Tenfold reads')}. {SEND}")
