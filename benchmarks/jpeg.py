"""What calling Pillow's JPEG decoder directly gains over its public interface."""

import io
from functools import partial

from PIL import JpegImagePlugin

from benchmarks.harness import seconds, table
from benchmarks.inputs import encode, photo
from model.images.framing import Framing
from model.images.jpeg import Jpeg
from model.images.resize import resize

FRAMING = Framing(height=192, width=192)
SIZES = [(32, 32), (224, 224), (500, 375), (800, 600), (1280, 720), (1600, 1200), (4032, 3024)]


def _directly(data: bytes) -> None:
    source = Jpeg(data)
    source.plan(min(source.size) / FRAMING.least_side)
    resize(source.decode(None), FRAMING)


def _publicly(data: bytes) -> None:
    Jpeg(data)  # the checks on a cut file need this either way
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    image.draft("RGB", FRAMING.size)
    resize(image, FRAMING)


def private_arguments() -> None:
    rows = []
    for size in SIZES:
        data = encode(photo(size, 2), "JPEG", quality=85)
        rounds = [[seconds(partial(way, data), 9) for way in (_publicly, _directly)] for _ in range(15)]
        public, direct = map(min, zip(*rounds, strict=True))
        rows.append(
            ["{}x{}".format(*size), f"{public * 1000:.2f}", f"{direct * 1000:.2f}", f"{public / direct - 1:+.0%}"]
        )
    table(["Decoding and resizing, ms", "With `draft`", "Directly", "Gain"], rows)
