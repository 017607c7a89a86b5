import struct

import numpy as np
import pytest
from PIL import Image

from model.images import decode
from tests.model.images.gap import FRAMING, PHOTO, gap
from tests.pictures import chunk, encode

VIVID = Image.fromarray(np.asarray(PHOTO) // np.array([1, 3, 2], np.uint8))
# From linear sRGB, as ITU-R BT.2087 and SMPTE EG 432-1 give them.
TO_PRIMARIES = {
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = light * 0.203
    scene = shown * (shown @ [0.2627, 0.6780, 0.0593])[..., None].clip(1e-9) ** (-0.2 / 1.2)
    return np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    )


CURVES = {13: lambda x: np.where(x <= 0.0031308, x * 12.92, 1.055 * x ** (1 / 2.4) - 0.055), 16: pq, 18: hlg}


def tagged(light, primaries, transfer, format):
    image = Image.fromarray(np.uint8((CURVES[transfer](light @ np.transpose(TO_PRIMARIES[primaries])) * 255).round()))
    if format == "HEIF":
        return encode(
            image, format, quality=100, chroma=444, color_primaries=primaries, transfer_characteristics=transfer
        )
    data = encode(image, format, quality=100, subsampling="4:4:4")
    if format == "PNG":
        return data[:33] + chunk(b"cICP", bytes([primaries, transfer, 0, 1])) + data[33:]
    at = data.index(b"colrnclx") + 8
    return data[:at] + struct.pack(">HH", primaries, transfer) + data[at + 4 :]


@pytest.mark.parametrize("format", ["PNG", "AVIF", "HEIF"])
@pytest.mark.parametrize(("primaries", "transfer"), [(12, 13), (9, 16), (9, 18)], ids=["P3", "PQ", "HLG"])
def test_code_points_give_the_same_colours_as_srgb(format, primaries, transfer):
    coded = np.asarray(VIVID) / 255
    light = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    assert gap(tagged(light, primaries, transfer, format), VIVID) < 2


def test_highlights_are_bent_and_not_clipped():
    light = np.geomspace(0.02, 8, 128)[None, :, None].repeat(128, 0).repeat(3, 2)
    row = decode(tagged(light, 9, 16, "PNG"), FRAMING)[0, :, 1].astype(int)
    assert (np.diff(row) >= 0).all() and row[-1] == 255
    assert row[light[0, :, 0] > 2][0] < 245
    assert row[light[0, :, 0] > 0.18][0] == pytest.approx(118, abs=4)  # middle grey stays where it is
