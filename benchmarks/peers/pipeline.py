"""What every peer does to a picture, so that only the framework differs.

NETWORK is the ONNX file. REDUCED=1 decodes JPEGs at a reduced size, which their examples do not.
CROPPED=1 frames pictures as ResNet-50 needs.
"""

import io
import os

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

SIDE = 192
NAMES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck", "unknown"]


def pixels(picture: bytes | Image.Image, reduced: bool = os.environ.get("REDUCED") == "1") -> np.ndarray:
    image = picture if isinstance(picture, Image.Image) else Image.open(io.BytesIO(picture))
    if os.environ.get("CROPPED"):
        return np.asarray(ImageOps.fit(image.convert("RGB"), (256, 256)).crop((16, 16, 240, 240)))
    if reduced:
        image.draft("RGB", (SIDE, SIDE))
    return np.asarray(image.convert("RGB").resize((SIDE, SIDE)))


class Network:
    def __init__(self, path: str | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path or os.environ["NETWORK"], options)
        self.input = self.session.get_inputs()[0].name

    def __call__(self, batch: list[np.ndarray]) -> list[dict[str, object]]:
        (rows,) = self.session.run(None, {self.input: np.stack(batch)})
        return [{"label": NAMES[row.argmax()], "scores": dict(zip(NAMES, row.tolist(), strict=True))} for row in rows]
