"""One pass over a folder or archive, to learn which picture belongs to which class and split."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from model.datasets import cifar, tables
from model.datasets.files import Entry, entries, read_bytes
from model.datasets.layout import Folder, Labels, Layout, choose_splits, read_layout, role_of
from model.errors import DataError
from model.labels import UNKNOWN, folded
from model.runtime.progress import Progress

NOT_PICTURES = (
    *(".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".xmp", ".aae", ".pdf", ".html", ".py", ".ipynb", ".zip"),
    *(".mov", ".mp4", ".avi", *tables.TABLE_SUFFIXES),
)
NO_SPLIT = "all"


class Survey:
    """A picture's place is its folder or, where a table labels it, a made-up folder of its split and class."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress = path, progress
        self._tabled: dict[tuple[str, ...], Folder] = {}
        self._folders = set[Folder]()
        self.sizes = Counter[Folder]()
        """Files that may be pictures, in each place."""
        self.cifar_batches: list[str] = []
        found_tables = {}
        for entry in entries(path, folders=True):
            if entry.is_folder:
                self._folders.add(entry.folder)
            elif tables.is_table(entry.parts[-1]):
                found_tables[entry.parts] = read_bytes(entry)
            elif may_be_picture(entry):
                self.sizes[entry.folder] += 1
                self.cifar_batches += filter(cifar.is_batch, entry.parts[-1:])
        if found_tables:
            self._apply_tables(found_tables)

    def place_of(self, entry: Entry) -> Folder:
        return self._tabled.get(entry.parts, entry.folder)

    def layout(self, root_name: str, classes: Collection[str]) -> Layout:
        if not self._tabled:
            return read_layout(self.sizes, root_name, classes)
        unknown = {folder: UNKNOWN for folder in self.sizes if UNKNOWN in map(folded, folder) and folder[0]}
        splits = defaultdict[str, Labels](dict)
        for place in set(self._tabled.values()):
            splits[place[1]][place] = place[2]
        if len(splits) == 1:
            return Layout({"": next(iter(splits.values())) | unknown}, "", "")
        return choose_splits({name: labels | unknown for name, labels in sorted(splits.items())})

    def empty_classes(self, labels: Labels) -> list[str]:
        """Folders with no picture, beside those of the classes."""
        beside = {folder[: folder.index(label)] for folder, label in labels.items() if label in folder}
        filled = {folder[:depth] for folder in self.sizes for depth in range(1, len(folder) + 1)}
        empty = {folder[-1] for folder in self._folders - filled if folder and folder[:-1] in beside}
        return sorted(name for name in empty if folded(name) != UNKNOWN)

    def _apply_tables(self, found: dict[tuple[str, ...], bytes]) -> None:
        pictures = [entry.parts for entry in entries(self._path) if may_be_picture(entry)]
        for parts, data in found.items():
            name = "/".join(parts)
            try:
                rows = tables.read_table(name, data, tables.finder(pictures, parts[:-1]))
            except DataError as error:
                if not self._has_class_folders():
                    raise DataError(f"Cannot use the table {name} in {self._path}: {error}.") from None
                self._progress.note(f"Passed over the table {name}: {error}.")
            else:
                if self._adds_to_folders(name, rows):
                    self._apply(name, rows)
        if self._tabled:
            self.sizes = Counter(self._tabled.get(picture, picture[:-1]) for picture in pictures)

    def _has_class_folders(self) -> bool:
        return len({folder[-1] for folder in self.sizes if folder and not role_of(folder[-1])}) > 1

    def _adds_to_folders(self, name: str, rows: list[tables.Row]) -> bool:
        """False for a mere index of class folders."""
        listed = [(row.picture, label) for row in rows if row.picture for label in row.labels]
        labels = {folded(label) for _, label in listed}
        filed = [(picture, label) for picture, label in listed if len(picture) > 1 and folded(picture[-2]) in labels]
        for picture, label in filed:
            if folded(picture[-2]) != folded(label):
                raise DataError(f"The table {name} calls {'/'.join(picture)} {label!r}. Correct or remove the table.")
        folders_and_labels = {(picture[:-1], folded(label)) for picture, label in listed}
        one_label_a_folder = len({folder for folder, _ in folders_and_labels}) == len(folders_and_labels)
        return bool(listed) and not filed and not (one_label_a_folder and self._has_class_folders())

    def _apply(self, name: str, rows: list[tables.Row]) -> None:
        labels, splits = defaultdict[tuple[str, ...], set[str]](set), {}
        for picture, its_labels, split in rows:
            if picture:
                labels[picture].update(its_labels)
                clues = [*reversed(picture[:-1]), Path(name).stem]
                splits[picture] = split or next(filter(role_of, clues), NO_SPLIT)
        single = {picture: held.pop() for picture, held in labels.items() if len(held) == 1}
        # No real folder's name is empty.
        self._tabled |= {picture: ("", splits[picture], label) for picture, label in single.items()}
        missing, unclear = sum(row.picture is None for row in rows), len(labels) - len(single)
        self._progress.note(
            f"{name} labels {len(single):,} picture(s)."
            + f" Left out: {unclear:,} with no label or several." * bool(unclear)
            + f" {missing:,} of its rows name no one file." * bool(missing)
        )


def may_be_picture(entry: Entry) -> bool:
    return not entry.parts[-1].lower().endswith(NOT_PICTURES)
