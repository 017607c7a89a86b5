"""Labelled pictures, from whatever form the user has them in. Read as a stream, never held whole."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from model.datasets import cifar
from model.datasets.files import entries, printable
from model.datasets.sample import Sample
from model.errors import DataError, PictureError
from model.labels import UNKNOWN, folded

__all__ = ["Dataset", "Sample", "class_names", "label_indices", "open_dataset"]

MAX_CLASSES = 1000
SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
ARCHIVE_SUFFIXES = {".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".mat"}

Folder = tuple[str, ...]


@dataclass(frozen=True)
class Dataset:
    name: str
    counts: Counter[str]
    """Files for each label, spelt as in the data."""
    samples: Callable[[], Iterator[Sample]]


def _class_folders(folders: Iterable[Folder], root_name: str) -> dict[Folder, str]:
    """Each folder's class: its first level below any folders that wrap the whole set or split it.

    Deeper folders belong to the class that holds them. With no folders at all, the root is the class.
    """
    below = {folder: folder for folder in folders}
    if not any(below):
        return {(): root_name}
    while True:
        tops = {rest[0] for rest in below.values() if rest}
        wraps = len(tops) == 1 or all(folded(top) in SPLITS for top in tops)
        if not wraps or UNKNOWN in map(folded, tops) or all(len(rest) < 2 for rest in below.values()):
            return {folder: rest[0] for folder, rest in below.items() if rest}
        below = {folder: rest[1:] for folder, rest in below.items()}


def _title(path: Path) -> str:
    name = PurePosixPath(Path(os.path.normpath(path.absolute())).name)
    while name.suffix.lower() in ARCHIVE_SUFFIXES:
        name = name.with_suffix("")
    return printable(str(name))


def _from_arrays(name: str, samples: Callable[[], Iterator[Sample]]) -> Dataset:
    return Dataset(name, Counter(sample.label for sample in samples()), samples)


def open_dataset(path: Path, training: bool = False) -> Dataset:
    """CIFAR-10's download holds two sets: `training` picks its training batches over its test batch."""
    name = _title(path)
    if not path.exists():
        raise DataError(f"{path} does not exist. Give class folders, as a folder, zip or tar, or CIFAR-10.")
    if path.suffix.lower() == ".mat":
        return _from_arrays(name, lambda: cifar.from_matlab(path))
    if path.is_file() and cifar.is_batch(path.name):
        return _from_arrays(name, lambda: cifar.from_batch(path.name, path.read_bytes()))

    sizes, is_cifar = Counter[Folder](), False
    for entry in entries(path):
        sizes[entry.folder] += 1
        is_cifar |= cifar.is_batch(entry.parts[-1])
    if is_cifar:
        return _from_arrays(name, lambda: cifar.from_download(entries(path), training))

    labels = _class_folders(sizes, name)
    counts = Counter[str]()
    for folder, label in labels.items():
        counts[label] += sizes[folder]
    if not counts.total():
        raise DataError(f"{path} holds no pictures. Put them in one folder for each class.")

    def samples() -> Iterator[Sample]:
        for entry in entries(path):
            if entry.folder in labels:
                yield Sample(entry.name, labels[entry.folder], entry.source())
            else:
                yield Sample(entry.name, "", PictureError("It is outside every class folder. Move it into one."))

    return Dataset(name, counts, samples)


def class_names(labels: Iterable[str]) -> list[str]:
    """The classes for a new model, in order, one spelling of each."""
    spellings = {folded(label): label.strip() for label in sorted(labels, reverse=True)}
    classes = [unicodedata.normalize("NFC", name) for key, name in sorted(spellings.items()) if key != UNKNOWN]
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DataError(f"The data has {len(classes)} class folder(s). Give it from 2 to {MAX_CLASSES:,}.")
    return classes


def label_indices(labels: Collection[str], classes: Sequence[str]) -> dict[str, int]:
    """Each of the data's labels as a place among `classes`, with "unknown" one past the end."""
    places = {folded(name): place for place, name in enumerate([*classes, UNKNOWN])}
    if lacking := sorted({label for label in labels if folded(label) not in places}):
        raise DataError(
            f"The model has no class named {', '.join(map(repr, lacking))}. Rename each such folder to one of its "
            f"classes ({', '.join(classes[:12])}{', ...' * (len(classes) > 12)}) or to {UNKNOWN!r}."
        )
    return {label: places[folded(label)] for label in labels}
