import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from model.images import decode
from tests.model.images.gap import FRAMING, PHOTO, gap
from tests.pictures import encode

GREY = PHOTO.convert("L")


@pytest.mark.parametrize(
    ("scale", "dtype", "format"),
    [
        (257, "<u2", "PNG"),
        (257, "<u2", "TIFF"),
        (257, ">u2", "TIFF"),
        (4095 / 255, "<u2", "PNG"),
        (4095 / 255, "<u2", "TIFF"),
        (257, "i4", "TIFF"),
        (1 / 255, "f4", "TIFF"),
        (1, "f4", "TIFF"),
    ],
)
def test_deep_grey(scale, dtype, format):
    assert gap(encode(Image.fromarray((np.asarray(GREY, float) * scale).astype(dtype)), format), GREY) < 1


def test_a_dim_16_bit_picture_stays_dim():
    dim = np.asarray(GREY) // 4
    assert gap(encode(Image.fromarray(dim.astype(np.uint16) * 257)), Image.fromarray(dim)) < 1


def test_floats_that_are_not_numbers_spoil_nothing_else():
    values = np.asarray(GREY, np.float32) / 255
    values[0, :3] = np.nan, np.inf, -np.inf
    assert gap(encode(Image.fromarray(values), "TIFF"), GREY) < 1


def decoded_ramp(low, high, dtype):
    ramp = np.linspace(low, high, 128).astype(dtype)[None]
    return decode(encode(Image.fromarray(ramp), "TIFF"), FRAMING).astype(int)


@given(
    st.integers(8, 16),
    st.integers(-2, 1) | st.integers(-100, 100),
    st.sampled_from([0, 1]),
    st.sampled_from(["u2", "i4", "f4"]),
)
def test_neighbouring_inputs_give_neighbouring_results(bits, offset, flat, dtype):
    high = min((1 << bits) + offset, 65535)
    dimmer, brighter = (decoded_ramp(value * flat, value, dtype) for value in (high - 1, high))
    assert np.abs(dimmer - brighter).max() <= 3


@given(st.floats(0.5, 80), st.floats(0, 0.2))
def test_floats_change_gradually_too(high, negative):
    one, other = (decoded_ramp(-(negative + nudge) * high, high * (1 + nudge), "f4") for nudge in (0, 0.0002))
    assert np.abs(one - other).max() <= 3
