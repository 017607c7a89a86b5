"""Training pictures in memory, and the mix of them that makes each batch."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from model.bulk import Reading
from model.errors import DataError
from model.images import decode
from model.layers import Array
from model.manifest import Framing
from model.progress import Progress
from model.training.augment import augmented, blanks, resized
from model.training.corpus import NO_LABEL, Corpus
from model.training.recipe import DataSection, Recipe

JPEG_QUALITIES = range(70, 93)


class Pool(NamedTuple):
    pixels: Tensor
    labels: Tensor
    chances: Tensor
    """Cumulative, over the pictures."""
    share: float


def _through_jpeg(pixels: Array, framing: Framing) -> Array:
    quality = JPEG_QUALITIES[int(pixels.sum()) % len(JPEG_QUALITIES)]  # varied, yet the same on every run
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return decode(file.getvalue(), framing)


def _load(part: DataSection, corpus: Corpus, side: int, progress: Progress) -> tuple[Tensor, Tensor]:
    dataset, framing = corpus.training[part.path], Framing(height=side, width=side)
    pixels, labels = np.empty((dataset.counts.total(), side, side, 3), np.uint8), list[int]()

    def work(batch: list[Array]) -> list[Array]:
        return [_through_jpeg(each, framing) for each in batch] if part.jpeg else batch

    for sample, picture in Reading([dataset], progress).through(framing, work, 64, f"Reading {dataset.name}"):
        pixels[len(labels)] = picture
        labels.append(corpus.places[sample.label])
    return torch.from_numpy(pixels[: len(labels)]), torch.tensor(labels)


class Batches:
    def __init__(self, recipe: Recipe, corpus: Corpus, side: int, device: torch.device, progress: Progress) -> None:
        self._recipe, self._side, self._device, self._outputs = recipe, side, device, corpus.outputs
        if len({part.shares is None for part in recipe.data}) > 1:
            raise DataError("`data.shares` must be given for every part or for none.")
        self._pools = [pool for part in recipe.data for pool in self._pools_of(part, corpus, progress)]
        self._shares = torch.tensor([float(pool.share) for pool in self._pools])
        self.per_epoch = sum(dataset.counts.total() for dataset in corpus.training.values()) / recipe.training.batch

    def _pools_of(self, part: DataSection, corpus: Corpus, progress: Progress) -> Iterator[Pool]:
        pixels, labels = (t.to(self._device) for t in _load(part, corpus, part.side or self._side, progress))
        # Rare classes are drawn more often, half-way (on a log scale) to as often as common ones.
        weights = torch.bincount(labels + 1)[labels + 1].double() ** -0.5
        if part.shares is None:
            yield Pool(pixels, labels, weights.cumsum(0), len(labels))
            return
        other, unlabelled = labels == len(corpus.classes), labels == NO_LABEL
        kinds = {"known": ~other & ~unlabelled, "unknown": other, "unlabelled": unlabelled}
        for kind, share in part.shares.items():
            if not kinds[kind].any():
                raise DataError(f"`data.shares.{kind}`: {part.path} has no such pictures.")
            yield Pool(pixels, labels, (weights * kinds[kind]).cumsum(0), share)

    def draw(self, *seed: int) -> tuple[Tensor, Tensor]:
        """Pixels from 0 to 255, and targets. They depend only on the seed, so a resumed run goes on alike."""
        torch.manual_seed(int(np.random.SeedSequence([self._recipe.seed, *seed]).generate_state(1)[0]))
        size, settings = self._recipe.training.batch, self._recipe.augment
        empty = int(size * settings.blanks + float(torch.rand(())))
        counts = torch.multinomial(self._shares, size - empty, replacement=True).bincount(minlength=len(self._pools))
        pictures, labels = [], []
        for pool, count in zip(self._pools, counts.tolist(), strict=True):
            if count:
                spots = torch.rand(count, dtype=torch.double, device=self._device) * pool.chances[-1]
                picked = torch.searchsorted(pool.chances, spots, right=True)
                pictures.append(resized(pool.pixels[picked].permute(0, 3, 1, 2) / 255, self._side))
                labels.append(pool.labels[picked])
        if empty:
            pictures.append(blanks(empty, self._side, self._device))
            labels.append(torch.full((empty,), self._outputs - 1, device=self._device))
        targets = functional.one_hot(torch.cat(labels) + 1, self._outputs + 1)[:, 1:].float()  # unlabelled: zeros
        x, targets = augmented(torch.cat(pictures), targets, settings)
        return (x * 255).contiguous(memory_format=torch.channels_last), targets
