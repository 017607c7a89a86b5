"""Which format some bytes are in, or what they are instead."""

import re
from collections.abc import Callable
from typing import NamedTuple

from model.errors import EmptyPictureError, NotAPictureError, PictureError, UnsupportedPictureError
from model.images.avif import Avif
from model.images.heic import Heic
from model.images.jpeg import Jpeg
from model.images.plugins import Bmp, Gif
from model.images.png import Png
from model.images.source import Source
from model.images.tiff import Tiff
from model.images.webp import WebP

MAX_PIXELS = 52_000_000  # "50-megapixel" sensors have up to 51.4 million
HEAD_BYTES = 512  # enough to tell
SEND = "Send a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC picture."


class Format(NamedTuple):
    name: str
    signature: bytes
    open: Callable[[bytes], Source]


FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", Jpeg),
    Format("PNG", rb"\x89PNG", Png),
    Format("WebP", rb"RIFF....WEBP", WebP),
    Format("GIF", rb"GIF8[79]a", Gif),
    Format("BMP", rb"BM.{12}[\x0c-\x7c]\0\0\0", Bmp),
    Format("TIFF", rb"II[*+]\0(?!....CR\x02)|MM\0[*+]", Tiff),
    Format("AVIF", rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs])", Avif),
    Format("HEIC", rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)", Heic),
)
_SIGNATURES = re.compile(b"|".join(b"(%s)" % each.signature for each in FORMATS), re.DOTALL)

UNREAD_PICTURES = {
    rb"....ftypcrx |II\*\0....CR|IIR[OS]|IIU\0|FUJIFILMCCD": "a camera's raw file",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL picture",
    rb"\0\0\0\x0cjP  |\xffO\xffQ": "a JPEG 2000 picture",
    rb"8BPS": "a Photoshop document",
    rb"(?:\xef\xbf\xbd){2}|\xef\xbf\xbdPNG|\xc3\xbf\xc3\x98|\xc2\x89PNG": "a picture mangled by being read as text",
}
OTHERS = {
    rb"%PDF": "a PDF document",
    rb"(?i:.{0,400}<svg)": "an SVG drawing",
    rb"....(?:ftyp|moov|mdat)|\x1aE\xdf\xa3|RIFF....AVI |\0\0\x01[\xb3\xba]|FLV\x01": "a video",
    rb"PK\x03\x04|\x1f\x8b": "a compressed archive",
    rb"data:image/|/9j/|iVBORw0K": "base64 text",
    rb"https?://": "a URL, and Tenfold never fetches one",
    rb"--\S+\r\nContent-": "a form whose Content-Type header does not say multipart/form-data",
    rb"\s*[\[{]\s*[\"{\[\]}]": "JSON text",
    rb"\xff\xfe|[^\0-\x08\x0e-\x1f]*\Z": "text",
}
PICTURE_NAME = re.compile(r".*\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|avif|hei[cf])", re.IGNORECASE)


def identify(data: bytes) -> Format | None:
    match = _SIGNATURES.match(data)
    return FORMATS[match.lastindex - 1] if match and match.lastindex else None


def _kind(data: bytes, kinds: dict[bytes, str]) -> str | None:
    return next((kind for pattern, kind in kinds.items() if re.match(pattern, data[:HEAD_BYTES], re.DOTALL)), None)


def require_format(data: bytes) -> Format:
    """The format, or an error that says what arrived instead."""
    if found := identify(data):
        return found
    if not data:
        raise EmptyPictureError(f"The file is empty. {SEND}")
    if kind := _kind(data, UNREAD_PICTURES):
        raise UnsupportedPictureError(f"This is {kind}. {SEND}")
    raise NotAPictureError(f"This is {_kind(data, OTHERS) or 'not a picture in a format that Tenfold reads'}. {SEND}")


def is_stray(name: str, error: PictureError) -> bool:
    """Whether a file that failed was never a picture. One that is named as a picture, but is not, is a damaged one."""
    return isinstance(error, NotAPictureError | EmptyPictureError) and not PICTURE_NAME.fullmatch(name)
