"""Colour that is given by an ICC profile, to sRGB."""

import hashlib
import io

import numpy as np
from PIL import Image, ImageCms

MAX_TRANSFORMS = 32

_transforms: dict[tuple[bytes, str], ImageCms.ImageCmsTransform | None] = {}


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


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    key = hashlib.sha256(profile).digest(), image.mode  # a profile can have megabytes
    try:
        transform = _transforms[key]
    except KeyError:
        if len(_transforms) >= MAX_TRANSFORMS:
            _transforms.clear()
        transform = _transforms[key] = _build_transform(profile, image.mode)
    return transform.apply(image) if transform else image.convert("RGB")
