"""Other formats and routes, at a usual size and at ten times the pixels."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import pillow_heif
from PIL import Image

from benchmarks.harness import raw, seconds, started, table, tenfold
from benchmarks.inputs import encode, kept, photo, screenshot, standard

Size = tuple[int, int]
PHOTO_SIZES = [(1280, 960), (4032, 3024)]
coffee = partial(photo, grain=3, name="coffee")
KINDS: dict[str, tuple[list[Size], Callable[[Size], bytes]]] = {
    "Progressive JPEG": (PHOTO_SIZES, lambda size: encode(coffee(size), "JPEG", quality=90, progressive=True)),
    "PNG screenshot": ([(2880, 1800), (9100, 5690)], lambda size: encode(screenshot(size), "PNG")),
    "WebP": (PHOTO_SIZES, lambda size: encode(coffee(size), "WEBP", quality=85)),
    "AVIF": (PHOTO_SIZES, lambda size: encode(coffee(size), "AVIF", speed=9)),
    "HEIC": (PHOTO_SIZES, lambda size: encode(coffee(size), "HEIC")),
}


def _plainly(picture: bytes) -> None:
    Image.open(io.BytesIO(picture)).convert("RGB").resize((192, 192))


def formats() -> None:
    pillow_heif.register_heif_opener()

    def rows() -> Iterator[list[str]]:
        for name, (sizes, make) in KINDS.items():
            for size in sizes:
                picture = kept(f"{name} {size[0]}", partial(make, size))
                served, plain = server.latency("/classify", raw(picture), 7), seconds(partial(_plainly, picture), 7)
                yield [
                    name,
                    "{}x{}".format(*size),
                    f"{served * 1000:.0f}",
                    f"{plain * 1000:.0f}",
                    f"{plain / served:.1f}x",
                ]

    with started(tenfold(), raw(standard("S"))) as server:
        table(["Format", "Size", "Whole request, ms", "Pillow's open and resize alone, ms", "Lead"], rows())


def routes() -> None:
    asked = [("/metrics", ""), ("/metrics?format=prometheus", ""), ("/metrics/confusion.png", "")]
    asked += [(path, size) for path in ("/explain", "/layers") for size in ("M", "L")]
    with started(tenfold(), raw(standard("S"))) as server:
        table(
            ["Route", "First, ms", "Later, ms"],
            (
                [
                    f"`{path}` {size}",
                    *(f"{server.latency(path, raw(standard(size)) if size else None, n) * 1000:.1f}" for n in (1, 15)),
                ]
                for path, size in asked
            ),
        )
