"""Bytes to upright sRGB pixels: the one decoder, for serving, evaluating and training."""

from model.images.formats import MAX_PIXELS, identify
from model.images.picture import Picture, decode
from model.images.resize import frame

__all__ = ["MAX_PIXELS", "Picture", "decode", "frame", "identify"]
