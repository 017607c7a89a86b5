import functools
import io
import runpy
import struct
import zlib
from functools import cache

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, TiffImagePlugin

from model.errors import (
    DamagedPictureError,
    EmptyPictureError,
    OversizedPictureError,
    PictureError,
    RegionError,
    UnsupportedPictureError,
)
from model.images import Picture, decode
from model.images.framing import Framing, Region
from tests.model.images.gap import FRAMING, PHOTO, gap
from tests.pictures import FORMATS, SPACES, chunk, encode, grey_press_profile, in_space, photo, raw_png
from tests.support import shared

SMALL_FILES = [encode(photo((40, 30)), name) for name in FORMATS] + [encode(photo((40, 30)), "JPEG", progressive=True)]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_read(format):
    assert gap(encode(PHOTO, format), PHOTO) < 4


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_cut_file_is_refused(format, kept):
    data = encode(PHOTO, format)
    with pytest.raises(DamagedPictureError, match="cut short"):
        decode(data[: int(len(data) * kept)], FRAMING)


@cache
def turned_file(format, orientation):
    turned = PHOTO.copy()
    turned.getexif()[0x112] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(turned)))
    (exif := Image.Exif())[0x112] = orientation
    return encode(stored, format, exif=exif.tobytes())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(format, orientation):
    assert gap(turned_file(format, orientation), PHOTO, Framing(height=64, width=96)) < 4


@settings(max_examples=150)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]), st.integers(1, 8), *[st.integers(0, 60)] * 4)
def test_a_region_is_that_crop_of_the_upright_picture(format, orientation, left, top, right, bottom):
    data, region = turned_file(format, orientation), Region(left, top, 240 - right, 160 - bottom)
    whole = Image.fromarray(decode(data, Framing(height=160, width=240)))
    assert_array_equal(decode(data, FRAMING, region=region), decode(encode(whole.crop(region)), FRAMING))
    with pytest.raises(RegionError, match="240x160"):
        decode(data, FRAMING, region=region._replace(bottom=161))


@functools.cache
def large_photo(format):
    quickly = {"speed": 10, "method": 0, "compress_level": 1, "enc_params": {"preset": "ultrafast"}}
    return encode(photo((3000, 2000)), format, quality=95, **quickly)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("region", [None, Region(301, 99, 2500, 1990), Region(1301, 999, 1450, 1100)])
def test_large_pictures_that_shrink_as_they_are_read(format, region):
    pillow_heif.register_heif_opener()
    data = large_photo(format)
    expected = Image.open(io.BytesIO(data)).crop(region).resize((128, 128))
    assert np.abs(decode(data, FRAMING, region=region) - np.asarray(expected, float)).mean() < 1.5


def test_a_large_webp_keeps_its_alpha_and_is_refused_when_cut():
    clear, twin = photo((1800, 1200)).convert("RGBA"), photo((1800, 1200))
    clear.paste((0, 0, 0, 0), (0, 0, 900, 1200))
    twin.paste("white", (0, 0, 900, 1200))
    data = encode(clear, "WEBP", method=0)
    assert gap(data, twin) < 2
    with pytest.raises(DamagedPictureError):
        decode(data[: len(data) // 2], FRAMING)


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_white_art_gets_a_dark_ground(format):
    art = Image.new("RGBA", PHOTO.size, "white")
    art.putalpha(PHOTO.convert("L"))
    assert gap(encode(art, format, lossless=True), PHOTO.convert("L")) < 1


def tiff_with(*pages):
    """From pictures and their tags."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for image, tags in pages:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
        return file.getvalue()


def test_a_tiffs_thumbnail_is_passed_over_and_a_raw_file_is_named():
    preview = ImageOps.invert(photo((60, 40)))
    assert gap(tiff_with((preview, {254: 1}), (PHOTO, {})), PHOTO) < 1
    dng, nef = tiff_with((preview, {50706: b"\1\4\0\0"})), tiff_with((preview, {254: 1, 330: 8}))
    for data in (dng, nef, b"II*\0\x10\0\0\0CR\2\0"):
        with pytest.raises(UnsupportedPictureError, match="raw file"):
            decode(data, FRAMING)


def test_odd_metadata_fails_nothing():
    entries = struct.pack(">HHHIH2xHHI4sI", 2, 0x112, 3, 1, 3, 0x8825, 2, 4, b"GPS?", 0)
    upside_down = PHOTO.rotate(180)
    assert gap(encode(upside_down, "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08" + entries), PHOTO) < 3
    for exif in (b"Exif\0\0junk", b"Exif\0\0MM\0*\xff\xff\xff\xff"):
        assert gap(encode(PHOTO, "JPEG", exif=exif), PHOTO) < 3
    assert gap(encode(PHOTO, icc_profile=b"not a profile" * 200_000), PHOTO) < 1


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF"])
def test_transparency_is_white(format):
    clear, twin = PHOTO.convert("RGBA"), PHOTO.copy()
    clear.paste((0, 0, 0, 0), (0, 0, 120, 160))
    twin.paste("white", (0, 0, 120, 160))
    assert gap(encode(clear, format), twin) < 4


@pytest.mark.parametrize("mode", ["P", "1", "RGBA", "LA"])
def test_large_pictures_that_need_converting(mode):
    large = photo((1700, 1301)).convert(mode)
    assert gap(encode(large, compress_level=1), large) < 1.5


def test_partial_and_large_transparency():
    assert gap(encode(Image.new("LA", (9, 9), (0, 51))), Image.new("L", (9, 9), 204)) == 0
    assert gap(encode(Image.new("RGBA", (1600, 900), (0, 255, 0, 51))), Image.new("RGB", (9, 9), (204, 255, 204))) < 1


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (2, 0, b"\x40", b"\0\1"),
        (4, 0, b"\x30", b"\0\3"),
        (8, 0, b"\x30", b"\0\x30"),
        (16, 0, b"\x30\1", b"\x30\1"),
        (8, 2, b"\1\2\3", b"\0\1\0\2\0\3"),
        (16, 2, b"\1\7\2\7\3\7", b"\1\7\2\7\3\7"),
    ],
)
def test_a_colour_key_is_white_at_every_depth(depth, colour_type, row, key):
    assert decode(raw_png(1, 1, depth, colour_type, [row], chunk(b"tRNS", key)), FRAMING).min() == 255


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "JPEG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("1", "PNG"), ("P", "BMP")]
)
def test_other_modes(mode, format):
    assert gap(encode(PHOTO.convert(mode), format), PHOTO.convert(mode)) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("space", SPACES)
def test_colour_profiles(space, format):
    vivid = Image.fromarray(np.asarray(PHOTO) // np.array([1, 3, 2], np.uint8))
    converted, profile = in_space(vivid, space)
    tagged = encode(converted, format, icc_profile=profile, quality=100, subsampling="4:4:4")
    assert gap(tagged, vivid) < gap(encode(converted), vivid) / 2.5


def test_a_press_profile_is_applied():
    cyan = Image.new("CMYK", (200, 200), (255, 0, 0, 0))
    assert decode(encode(cyan, "JPEG", icc_profile=grey_press_profile()), FRAMING).min() > 250


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_only_the_first_frame_counts(format):
    assert gap(encode(PHOTO, format, save_all=True, append_images=[ImageOps.invert(PHOTO)]), PHOTO) < 4


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (30000, 20), (4000, 3000)])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_any_size_and_shape(size, format):
    image = photo(size)
    data = encode(image, format, compress_level=1, quality=95, subsampling=0)
    assert gap(data, image) < 2
    assert decode(data, Framing(height=32, width=48, crop=0.9)).shape == (32, 48, 3)


def test_cropping_equals_resizing_then_cutting():
    expected = np.asarray(PHOTO.resize((168, 112)).crop((34, 6, 134, 106)), int)
    assert np.abs(decode(encode(PHOTO), Framing(height=100, width=100, crop=0.89)) - expected).max() <= 1


def test_thumbnails_are_never_used():
    large, other = photo((1200, 800)), encode(ImageOps.invert(PHOTO), "JPEG")
    second = struct.pack(">HHHIIHHIII", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(other), 0)
    exif = b"Exif\0\0MM\0*\0\0\0\x08" + struct.pack(">HI", 0, 14) + second + other
    assert gap(encode(large, "JPEG", exif=exif), large) < 2
    large.info["thumbnails"] = [300]
    with_thumbnail = encode(large, "HEIF", quality=20)
    large.info.clear()
    plain = encode(large, "HEIF", quality=20)
    assert len(with_thumbnail) > len(plain)
    assert_array_equal(decode(with_thumbnail, FRAMING), decode(plain, FRAMING))


def test_a_200_megapixel_jpeg_is_read_in_little_memory():
    data = encode(Image.new("L", (16320, 12240), 77), "JPEG")
    assert Picture(data, FRAMING).memory < 32 << 20
    assert gap(data, Image.new("L", (9, 9), 77)) < 1


def test_the_pixel_limit_is_checked_from_the_header():
    with pytest.raises(OversizedPictureError, match="64 megapixels"):
        Picture(raw_png(8000, 8000, 8, 2, []), FRAMING)
    assert Picture(encode(PHOTO, "JPEG"), FRAMING, max_pixels=10_000)
    for data in [encode(PHOTO, "JPEG", progressive=True), *(encode(PHOTO, name) for name in FORMATS[1:])]:
        with pytest.raises(OversizedPictureError):
            Picture(data, FRAMING, max_pixels=10_000)


def test_floods_of_tiny_parts_are_refused():
    jpeg = encode(PHOTO, "JPEG", progressive=True)
    scan = b"\xff\xda\0\x08\1\1\0\1\1\x02"
    first = jpeg.index(b"\xff\xda")
    for data in (
        raw_png(1, 1, 8, 0, [b"\0"], chunk(b"abCd") * 600_000),
        jpeg[:2] + b"\xff\xfe\0\2" * 5000 + jpeg[2:],
        jpeg[:first] + scan * 200 + jpeg[first:],
    ):
        with pytest.raises(OversizedPictureError):
            decode(data, FRAMING)
    with pytest.raises(PictureError):
        decode(raw_png(1, 1, 8, 0, [b"\0"], chunk(b"zTXt", b"k\0\0" + zlib.compress(bytes(50 << 20)))), FRAMING)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"%PDF-1.7\n", "PDF"),
        (b'\xef\xbb\xbf<?xml version="1.0"?>\n<svg/>', "SVG"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0", "video"),
        (b"\x1aE\xdf\xa3\1", "video"),
        (b"BMW is a make of car, not a bitmap\n", "text"),
        (b'{"image": "x"}', "JSON"),
        (b"/9j/4AAQSkZJRg", "base64"),
        (b"https://example.com/cat.jpg", "never fetches"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "text"),
        *((encode(photo((16, 16)), other), "Send a JPEG") for other in ["PPM", "ICO", "TGA", "PCX", "JPEG2000"]),
    ],
)
def test_other_things_are_named(data, named):
    with pytest.raises(UnsupportedPictureError, match=named):
        decode(data, FRAMING)


def test_nothing_is_named_too():
    with pytest.raises(EmptyPictureError):
        decode(b"", FRAMING)


@settings(max_examples=600)
@given(
    st.sampled_from(SMALL_FILES),
    st.lists(st.tuples(st.integers(0, 700), st.binary(max_size=4), st.integers(0, 4)), min_size=1),
)
def test_damage_gives_pixels_or_a_picture_error(data, edits):
    for place, inserted, removed in edits:
        data = data[:place] + inserted + data[place + removed :]
    try:
        assert decode(data, FRAMING, max_pixels=1_000_000).shape == (128, 128, 3)
    except PictureError as error:
        assert "\n" not in str(error)


def test_the_public_samples():
    folder = shared("formats")
    reference = runpy.run_path(str(folder / "reference_decode.py"))["load_rgb"]
    pillow_heif.register_heif_opener()
    files = [file for file in sorted(folder.glob("*/*")) if file.name != "LICENSE"]
    narrow = {"12bit.cropped.tif", "16bit.cropped.tif", "16bit.MM.cropped.tif", "16bit.deflate.tif"}
    twins = dict.fromkeys(["float01.tif", "grey_200mp.jpg"], "ref_grey.png")  # the reference is no guide here
    hdr = {"colors_hdr_rec2020.avif", "cosmos1650_yuv444_10bpc_p3pq.avif"}
    wrong = {}
    for file in files:
        data = file.read_bytes()
        if file.name == "rgb32bf.bmp":
            with pytest.raises(UnsupportedPictureError):
                decode(data, FRAMING)
        elif file.name in hdr:  # read as sRGB, they are washed out
            assert decode(data, FRAMING).std() > 1.5 * np.std(reference(io.BytesIO(data)))
        elif file.name in narrow:
            assert decode(data, FRAMING).max() > 100
        else:
            twin = reference(io.BytesIO(file.with_name(twins.get(file.name, file.name)).read_bytes()))
            if (distance := gap(data, twin)) > 3:
                wrong[file.name] = distance
    assert (len(files), wrong) == (276, {})
