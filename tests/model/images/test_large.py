"""Large PNGs and HEICs take other decoders, which must give what the plain ones do."""

import zlib

import numpy as np
import pytest
from PIL import Image

from model.errors import DamagedPictureError, PictureError
from model.images import decode
from model.images.framing import Framing, Region
from tests.pictures import chunk, encode, photo
from tests.support import shared

SMALL = Framing(height=24, width=24)
PICTURE = photo((432, 288))  # whole boxes either way, or so small an input would show the shift of a part of one


def both_ways(data, framing=SMALL, region=None):
    """As a small picture and as a large one. An error stands for itself."""
    outcomes = []
    for large in (10**12, 0):
        with pytest.MonkeyPatch.context() as patch:
            for module in ("png", "heic"):
                patch.setattr(f"model.images.{module}.LARGE_PIXELS", large)
            try:
                outcomes.append(decode(data, framing, region=region).astype(int))
            except PictureError as error:
                outcomes.append(type(error))
    return outcomes


def check_alike(data, **options):
    plain, large = both_ways(data, **options)
    assert np.abs(plain - large).mean() < 1 and np.abs(plain - large).max() <= 12


def with_alpha(mode, rows):
    """What is hidden is green, and must not show."""
    pixels = np.array(PICTURE.convert("RGBA"))
    pixels[rows, ::3] = 0, 255, 0, 0
    return Image.fromarray(pixels).convert(mode)


PNGS = {
    **{mode: PICTURE.convert(mode) for mode in ("1", "L", "P", "RGB", "RGBA")},
    "some rows see-through": with_alpha("RGBA", slice(250, None)),
    "grey and alpha": with_alpha("LA", slice(None)),
    "palette and alpha": with_alpha("RGBA", slice(None)).quantize(),
}


@pytest.mark.parametrize("region", [None, Region(31, 17, 400, 280)])
@pytest.mark.parametrize("kind", PNGS)
def test_each_kind_of_png(kind, region):
    check_alike(encode(PNGS[kind]), region=region)


@pytest.mark.parametrize("region", [None, Region(31, 17, 280, 280)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_heic(orientation, region):
    (exif := Image.Exif())[274] = orientation
    check_alike(encode(PICTURE, "HEIF", exif=exif.tobytes(), tile_size=128), region=region)


def test_orientation_may_follow_a_pngs_pixels_and_its_end_may_be_missing():
    (exif := Image.Exif())[274] = 3
    body, end = (data := encode(PICTURE))[:-12], data[-12:]
    xmp = b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="3"/>'
    for later in (chunk(b"eXIf", exif.tobytes()[6:]), chunk(b"iTXt", xmp)):
        check_alike(body + later + end)
        assert np.abs(both_ways(body + later + end)[1][::-1, ::-1] - both_ways(data)[1]).max() <= 1
    for ending in (b"", end + b"trailer", chunk(b"zTXt", b"k\0\0" + zlib.compress(b"v")) * 80 + end):
        check_alike(body + ending)


@pytest.mark.parametrize("kind", ["RGB", "RGBA", "HEIF"])
@pytest.mark.parametrize("kept", [0.3, 0.98])
def test_a_cut_one_is_refused(kind, kept):
    data = encode(PICTURE, kind) if kind == "HEIF" else encode(PNGS[kind])
    assert both_ways(data[: int(len(data) * kept)]) == [DamagedPictureError] * 2


def test_the_public_samples():
    files = [file for file in shared("formats").rglob("*") if file.suffix in {".png", ".heic", ".heif"}]
    assert len(files) > 50
    for file in files:
        plain, large = both_ways(file.read_bytes(), Framing(height=192, width=192))
        assert plain is large or np.abs(plain - large).mean() < 1, file
