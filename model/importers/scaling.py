"""The numbers that a network expects in place of pixels."""

from typing import NamedTuple

from model.importers.mobilenet import IMAGENET


class Scaling(NamedTuple):
    """`(pixel / 255 - mean) / deviation`, with one value for all channels, or red's, green's and blue's."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def __str__(self) -> str:
        brief = tuple(values[:1] if len(set(values)) == 1 else values for values in self)
        name = next((name for name, usual in USUAL.items() if usual == brief), None)
        mean, deviation = (",".join(f"{value:.4g}" for value in values) for values in brief)
        return f"scaling {name}" if name else f"mean {mean}, deviation {deviation}"


USUAL = {
    "imagenet": Scaling(IMAGENET.mean, IMAGENET.deviation),
    "0to1": Scaling((0.0,), (1.0,)),
    "-1to1": Scaling((0.5,), (0.5,)),
    "0to255": Scaling((0.0,), (1 / 255,)),
    "caffe": Scaling((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,)),
}
CHOICES = """Give --evaluate with some labelled pictures, to try them all, or one of:
  --scaling imagenet  ImageNet's mean and deviation: torchvision, timm, fastai
  --scaling 0to1      0 to 1: ToTensor alone, or Keras with rescale=1/255
  --scaling -1to1     -1 to 1: Teachable Machine, and Keras's MobileNet and Inception
  --scaling 0to255    0 to 255: Keras's EfficientNet, or a Rescaling layer inside
  --scaling caffe     Caffe, 0 to 255 less the mean, in BGR: Keras's ResNet50 and VGG
Add --bgr if it was trained on OpenCV's channel order"""
