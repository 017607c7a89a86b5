"""Which folders are classes, and which split a set into parts for training and testing."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations
from typing import Literal, NamedTuple

from model.datasets.folder_names import label_of
from model.errors import DataError
from model.labels import UNKNOWN, folded

Folder = tuple[str, ...]
Role = Literal["training", "test", "validation", "prediction"]
Labels = dict[Folder, str]
"""The class of each folder that has one."""

ROLES: dict[Role, re.Pattern[str]] = {
    "training": re.compile(r"train(ing)?(set|data|images)?|trainval"),
    "test": re.compile(r"test(ing)?(set|data|images)?"),
    "validation": re.compile(r"(val|valid|validation|eval|evaluation|dev|holdout)(set|data|images)?"),
    "prediction": re.compile(r"pred(ict|ictions?)?|unlabell?ed"),
}
MOST_COMPARED = 20  # a set has a few splits. With more folders than this, they are classes


class Layout(NamedTuple):
    splits: dict[str, Labels]
    """By their folder's path. A set that is not split is one, named by the empty string."""
    training: str | None
    testing: str | None


def role_of(name: str) -> Role | None:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    return next((role for role, pattern in ROLES.items() if any(map(pattern.fullmatch, words))), None)


def _children(folders: Iterable[Folder], depth: int) -> dict[str, list[Folder]]:
    children: dict[str, list[Folder]] = {}
    for folder in folders:
        if len(folder) > depth:
            children.setdefault(folder[depth], []).append(folder)
    return children


def _below_wrappers(folders: Collection[Folder], depth: int, classes: Collection[str]) -> int:
    """The first depth that is more than a lone folder of folders."""
    while len(children := _children(folders, depth)) == 1:
        ((name, inside),) = children.items()
        if folded(label_of(name)) in {UNKNOWN, *classes} or not _children(inside, depth + 1):
            break
        depth += 1
    return depth


def _class_folders(folders: Collection[Folder], depth: int, classes: Collection[str]) -> Labels:
    """Deeper folders belong to the class that holds them."""
    depth = _below_wrappers(folders, depth, classes)
    return {folder: label_of(folder[depth]) for folder in folders if len(folder) > depth}


def _names(labels: Labels) -> set[str]:
    return set(map(folded, labels.values())) - {UNKNOWN}


def _alike(one: Labels, other: Labels) -> bool:
    """Whether two folders hold mostly the same class folders."""
    shared = _names(one) & _names(other)
    return len(shared) >= max(2, min(len(_names(one)), len(_names(other))) / 2)


def _is_split(inside: Mapping[str, Labels]) -> bool:
    roles = [role_of(name) for name in inside]
    if len(inside) > MOST_COMPARED:
        return False
    if any(_alike(one, other) for one, other in combinations(inside.values(), 2)):
        return True
    labelled = [role for role, labels in zip(roles, inside.values(), strict=True) if role and labels]
    return None not in roles or (bool(labelled) and len(set(roles) - {None}) > 1)


def choose_splits(splits: dict[str, Labels]) -> Layout:
    """The test split is preferred to the validation split, and that to a lone one of another name."""

    def only(role: Role | None, among: Iterable[str]) -> str | None:
        found = [path for path in among if role_of(path.rpartition("/")[2]) == role and _names(splits[path])]
        return found[0] if len(found) == 1 else None

    training = only("training", splits)
    fitting = [path for path in splits if training is None or _names(splits[path]) & _names(splits[training])]
    testing = only("test", fitting) or only("validation", fitting) or (training and only(None, fitting))
    return Layout(splits, training, testing)


def read_layout(folders: Collection[Folder], root_name: str, classes: Collection[str]) -> Layout:
    """`folders` hold the pictures. `classes`, where they are known already, settle what would be ambiguous."""
    if not any(folders):
        return Layout({"": {(): label_of(root_name)}}, "", "")
    classes = set(map(folded, classes))
    depth = _below_wrappers(folders, 0, classes)
    children = _children(folders, depth)
    unknown = {folder: name for name in children if folded(name) == UNKNOWN for folder in children[name]}
    inside = {
        name: _class_folders(held, depth + 1, classes) for name, held in children.items() if folded(name) != UNKNOWN
    }
    named_as_classes = {folded(label_of(name)) for name in inside} <= classes
    if len(inside) + bool(unknown) < 2 or named_as_classes or not _is_split(inside):
        return Layout({"": _class_folders(folders, depth, classes)}, "", "")
    if not any(inside.values()):
        if len(inside) == 1:  # a class named "train", beside the unknown folder
            return Layout({"": _class_folders(folders, depth, classes)}, "", "")
        raise DataError(
            f"its folders {', '.join(map(repr, inside))} are named as splits, but hold no class folders and no "
            "table of labels. Add one of those"
        )
    paths = {name: "/".join(children[name][0][: depth + 1]) for name in inside}
    return choose_splits({paths[name]: labels | unknown for name, labels in inside.items()})
