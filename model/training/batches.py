"""Training pictures in memory, and the mix of them that makes each batch."""

import io
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from model.datasets.reading import Reading
from model.errors import DataError
from model.images import decode
from model.images.framing import Framing
from model.runtime.progress import Progress
from model.training.augment import augmented, blanks, pasted, resized
from model.training.corpus import NO_LABEL, Corpus
from model.training.recipe import DataSection, Recipe
from model.values import Array

JPEG_QUALITIES = range(70, 93)


class Pool(NamedTuple):
    pixels: Tensor
    labels: Tensor
    chances: Tensor
    """Cumulative, over the pictures."""
    share: float
    sharp: bool
    """Whether they are kept at the network's own size."""

    def draw(self, count: int, side: int) -> tuple[Tensor, Tensor]:
        spots = torch.rand(count, dtype=torch.double, device=self.pixels.device) * self.chances[-1]
        picked = torch.searchsorted(self.chances, spots, right=True)
        return resized(self.pixels[picked].permute(0, 3, 1, 2) / 255, side), self.labels[picked]


class Batch(NamedTuple):
    pixels: Tensor
    """From 0 to 255."""
    targets: Tensor
    """All zero for an unlabelled picture."""
    sharp: Tensor
    """False for those that were enlarged."""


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
        self._pools: list[Pool] = []
        self._scenes: list[Pool] = []
        """Pictures of none of the classes, to paste subjects into."""
        for part in recipe.data:
            self._add(part, corpus, progress)
        self.per_epoch = sum(dataset.counts.total() for dataset in corpus.training.values()) / recipe.training.batch

    def _add(self, part: DataSection, corpus: Corpus, progress: Progress) -> None:
        side = part.side or self._side
        pixels, labels = (tensor.to(self._device) for tensor in _load(part, corpus, side, progress))
        # Rare classes are drawn more often, half-way (on a log scale) to as often as common ones.
        weights = torch.bincount(labels + 1)[labels + 1].double() ** -0.5

        def pool(members: Tensor | bool, share: float) -> Pool:
            return Pool(pixels, labels, (weights * members).cumsum(0), share, side >= self._side)

        other, unlabelled = labels == len(corpus.classes), labels == NO_LABEL
        kinds = {"known": ~other & ~unlabelled, "unknown": other, "unlabelled": unlabelled}
        if side >= self._side and other.any():
            self._scenes.append(pool(other, int(other.sum())))
        if part.shares is None:
            self._pools.append(pool(True, len(labels)))
        for kind, share in (part.shares or {}).items():
            if not kinds[kind].any():
                raise DataError(f"`data.shares.{kind}`: {part.path} has no such pictures.")
            self._pools.append(pool(kinds[kind], share))

    def _from(self, pools: list[Pool], count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pixels from 0 to 1, labels, and which are sharp."""
        shares = torch.tensor([float(pool.share) for pool in pools])
        counts = torch.multinomial(shares, count, replacement=True).bincount(minlength=len(pools))
        drawn = [pool.draw(n, self._side) for pool, n in zip(pools, counts.tolist(), strict=True) if n]
        pixels, labels = map(torch.cat, zip(*drawn, strict=True))
        sharp = torch.tensor([pool.sharp for pool in pools]).repeat_interleave(counts)
        return pixels, labels, sharp.to(self._device)

    def _paste_some(self, x: Tensor, count: int) -> None:
        """Subjects of every kind are pasted, so that a patch by itself predicts nothing."""
        chosen = torch.randperm(len(x), device=self._device)[:count]
        if self._scenes:
            scenes, _, _ = self._from(self._scenes, len(chosen))
        else:
            scenes = blanks(len(chosen), self._side, self._device)
        x[chosen] = pasted(x[chosen], scenes)

    def draw(self, *seed: int) -> Batch:
        """It depends only on the seed, so a resumed run goes on alike."""
        torch.manual_seed(int(np.random.SeedSequence([self._recipe.seed, *seed]).generate_state(1)[0]))
        size, settings = self._recipe.training.batch, self._recipe.augment
        empty, small = (int(size * share + float(torch.rand(()))) for share in (settings.blanks, settings.paste))
        x, labels, sharp = self._from(self._pools, size - empty)
        if small:
            self._paste_some(x, small)
        if empty:
            x = torch.cat([x, blanks(empty, self._side, self._device)])
            labels = functional.pad(labels, (0, empty), value=self._outputs - 1)
            sharp = functional.pad(sharp, (0, empty), value=False)
        targets = functional.one_hot(labels + 1, self._outputs + 1)[:, 1:].float()
        x, targets = augmented(x, targets, settings)
        return Batch((x * 255).contiguous(memory_format=torch.channels_last), targets, sharp)
