import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from model.errors import (
    DamagedPictureError,
)
from model.images import decode
from model.images.jpeg import Jpeg
from tests.model.images.gap import FRAMING, PHOTO, gap
from tests.pictures import encode, photo


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("size", [(32, 32), (240, 160), (2000, 1500)])
def test_jpeg_endings(progressive, size):
    data = encode(photo(size), "JPEG", progressive=progressive, quality=90)
    trailer = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(200_000)
    for whole in (data[:-2], data[:-1], data + trailer, data[:-2] + trailer):
        assert_array_equal(decode(whole, FRAMING), decode(data, FRAMING))
    start = data.index(b"\xff\xda")
    end = data.rindex(b"\xff\xda") if progressive else len(data)  # the last pass holds only the last bit
    for kept in np.linspace(0.01, 0.9, 12):
        cut = data[: start + int((end - start) * kept)]
        for damaged in [cut, cut + b"\xff\xd9", cut.ljust(len(data), b"\0")]:
            with pytest.raises(DamagedPictureError):
                decode(damaged, FRAMING)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("restarts", [0, 3])
def test_skipping_a_progressive_jpegs_fine_passes_changes_no_pixel(subsampling, restarts):
    options = {"subsampling": subsampling, "restart_marker_rows": restarts}
    plain, progressive = (encode(photo((1500, 1100)), "JPEG", progressive=p, **options) for p in (False, True))
    assert_array_equal(decode(progressive, FRAMING), decode(plain, FRAMING))


def test_an_encoder_may_leave_out_the_finest_passes_but_not_the_detail():
    data = encode(PHOTO, "JPEG", progressive=True, quality=90)
    starts = [found.start() for found in re.finditer(rb"\xff\xda", data)]
    assert gap(data[: starts[-1]] + b"\xff\xd9", PHOTO) < 3
    with pytest.raises(DamagedPictureError):
        decode(data[: starts[4]] + b"\xff\xd9", FRAMING)


@pytest.mark.parametrize(("shrink", "width"), [(0.5, 481), (1.89, 481), (1.95, 241), (2, 241), (7.5, 121), (40, 61)])
def test_it_is_decoded_at_the_smallest_scale_that_is_large_enough(shrink, width):
    source = Jpeg(encode(photo((481, 323)), "JPEG"))
    source.plan(shrink)
    assert source.decode(None).width == width
