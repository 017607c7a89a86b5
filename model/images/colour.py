"""Any depth, transparency and colour space to plain 8-bit sRGB."""

import hashlib
import io
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from model.values import Array

BITS_PER_SAMPLE, PHOTOMETRIC, WHITE_IS_ZERO = 258, 262, 0  # TIFF tags
MAX_TRANSFORMS = 32

_transforms: dict[tuple[bytes, str], ImageCms.ImageCmsTransform | None] = {}


def _white_level(values: Array, declared: int | None) -> tuple[float, float]:
    """The values that stand for black and for white."""
    low, high = float(values.min()), float(values.max())
    if declared and high >= 1 << (declared - 4):
        return 0, (1 << declared) - 1
    if low < -0.1 * abs(high):  # signed measurements
        return low, high
    if values.dtype.kind == "f" and high < 2:  # 0 to 1, perhaps with overshoot
        return 0, 1
    # Fewer bits than the container has, as from a 12-bit sensor: taken as declared, they would be black.
    return 0, (1 << max(int(high).bit_length(), 1)) - 1


def from_deep_grey(image: Image.Image) -> Image.Image:
    tags: Any = getattr(image, "tag_v2", {})
    declared = tags.get(BITS_PER_SAMPLE, (16,))[0] if image.mode.startswith("I;16") else None
    values = np.array(image, np.float32 if image.mode == "F" else None)
    key = image.info.get("transparency")
    hidden = None if key is None else values == key
    if image.mode == "F":
        values[~np.isfinite(values)] = 0
    black, white = _white_level(values, declared)
    if tags.get(PHOTOMETRIC) == WHITE_IS_ZERO and declared:
        black, white = white, black
    grey = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), 256):  # in bands, to bound memory
        band = values[top : top + 256].astype(np.float64)
        grey[top : top + 256] = ((band - black) * (255 / (white - black or 1))).round().clip(0, 255)
    if hidden is not None:
        grey[hidden] = 255
    return Image.fromarray(grey)


def scale_colour_key(image: Image.Image) -> None:
    """Pillow scales a PNG's pixels to 8 bits but not its transparent colour. Call this before loading."""
    if image.format == "PNG" and (key := image.info.get("transparency")) is not None:
        match image.tile[0].args:  # type: ignore[attr-defined]
            case "L;2":
                image.info["transparency"] = key * 85
            case "L;4":
                image.info["transparency"] = key * 17
            case "RGB;16B":
                image.info["transparency"] = tuple(value >> 8 for value in key)


def shrinkable_mode(image: Image.Image) -> str:
    """L, LA, RGB, RGBA or CMYK: the modes whose values can be averaged."""
    grey = image.mode in {"1", "L", "LA", "La"}
    if image.has_transparency_data:
        return "LA" if grey else "RGBA"
    return "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"


def to_shrinkable(image: Image.Image) -> Image.Image:
    mode = shrinkable_mode(image)
    return image if image.mode == mode else image.convert(mode)


def on_white(image: Image.Image) -> Image.Image:
    if image.mode not in {"LA", "RGBA"}:
        return image
    canvas = Image.new(image.mode[:-1], image.size, "white")
    canvas.paste(image.convert(canvas.mode), mask=image.getchannel("A"))
    return canvas


def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the pixels can be taken as sRGB: the profile is sRGB, unreadable, or for another mode."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        cube = np.stack(np.meshgrid(*[np.arange(0, 256, 17, dtype=np.uint8)] * 3), axis=-1).reshape(16, -1, 3)
        if np.abs(np.asarray(transform.apply(Image.fromarray(cube)), int) - cube).max() <= 1:
            return None
    return transform


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    if profile and isinstance(profile, bytes):
        key = hashlib.sha256(profile).digest(), image.mode
        try:
            transform = _transforms[key]
        except KeyError:
            if len(_transforms) >= MAX_TRANSFORMS:
                _transforms.clear()
            transform = _transforms[key] = _build_transform(profile, image.mode)
        if transform:
            return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")
