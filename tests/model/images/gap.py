import numpy as np

from model.images import decode
from model.images.framing import Framing
from tests.pictures import photo

FRAMING = Framing(height=128, width=128)
PHOTO = photo()


def gap(data, twin, framing=FRAMING):
    """Mean distance, in levels, from what Pillow makes of the clean picture."""
    expected = np.asarray(twin.convert("RGB").resize((framing.width, framing.height)), float)
    return np.abs(decode(data, framing) - expected).mean()
