import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from model.images.framing import Framing
from model.images.resize import resize

SIZES = st.tuples(st.integers(1, 500), st.integers(1, 500))


@settings(max_examples=300)
@given(
    SIZES,
    SIZES,
    st.sampled_from(["bicubic", "bilinear"]),
    st.sampled_from(["RGB", "L", "CMYK"]),
    st.sampled_from([1, 255]),
)
@example((32, 32), (192, 192), "bilinear", "RGB", 1)
def test_resizing_equals_pillow_within_rounding(before, after, filter, mode, contrast):
    """Noise shows any missing tap. In black and white, it also shows where overshoot is clipped."""
    noise = np.random.default_rng(before).integers(0, 256, before[0] * before[1] * len(mode))
    image = Image.frombytes(mode, before, np.uint8(noise if contrast == 1 else noise % 2 * 255))
    ours = resize(image, Framing(width=after[0], height=after[1], filter=filter))
    gaps = np.asarray(ours, int) - np.asarray(image.resize(after, Image.Resampling[filter.upper()]))
    assert np.abs(gaps).max() <= 2  # a level in each pass
    assert abs(gaps.sum()) <= 0.1 * gaps.size + 20
