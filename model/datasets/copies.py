"""Counting each picture once, however many files hold it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from model.datasets.dataset import Dataset
from model.datasets.sample import Sample
from model.errors import PictureError
from model.images import identify
from model.labels import folded
from model.runtime.progress import Progress

LISTED = 10


def content_key(sample: Sample) -> bytes | None:
    """None for a file that holds no picture."""
    try:
        content = sample.source() if callable(sample.source) else sample.source
    except PictureError:
        return None
    if isinstance(content, np.ndarray):
        return hashlib.sha256(content.tobytes()).digest()
    return hashlib.sha256(content).digest() if isinstance(content, bytes) and identify(content) else None


def _keeping(dataset: Dataset, dropped: dict[int, str]) -> Dataset:
    def samples() -> Iterator[Sample]:
        return (sample for number, sample in enumerate(dataset.samples()) if number not in dropped)

    return Dataset(dataset.name, dataset.counts - Counter(dropped.values()), samples)


def without_copies(datasets: Sequence[Dataset], progress: Progress) -> list[Dataset]:
    """The first file of each picture stays, so list training sets before test sets.

    A picture that is filed under two classes goes altogether, since one of them is wrong.
    """
    files = defaultdict[bytes, list[tuple[int, int, str, str]]](list)
    for place, dataset in enumerate(datasets):
        for number, sample in enumerate(progress.track(dataset.samples(), "Finding copies", dataset.counts.total())):
            if key := content_key(sample):
                files[key].append((place, number, sample.label, sample.name))

    dropped: list[dict[int, str]] = [{} for _ in datasets]
    copies, disputed = 0, list[str]()
    for same in files.values():
        if len({folded(label) for _, _, label, _ in same}) > 1:
            disputed.append(" and ".join(name for *_, name in same))
        else:
            same = same[1:]
            copies += len(same)
        for place, number, label, _ in same:
            dropped[place][number] = label
    if copies:
        progress.note(f"{copies:,} file(s) are copies of others, and count once.")
    for names in disputed[:LISTED]:
        progress.note(f"Left out, as one picture under several classes: {names}")
    if len(disputed) > LISTED:
        progress.note(f"Left out {len(disputed) - LISTED:,} more such pictures.")
    return [_keeping(dataset, its) for dataset, its in zip(datasets, dropped, strict=True)]


def content_keys(datasets: Sequence[Dataset]) -> Iterator[bytes]:
    return filter(None, (content_key(sample) for dataset in datasets for sample in dataset.samples()))
