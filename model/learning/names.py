"""`--names`: classes, and the phrases that describe them."""

import os
from pathlib import Path

from model.datasets.text import read_text
from model.errors import DataError
from model.labels import UNKNOWN, folded

Names = dict[str, list[str]]
EDGES = ' \t\xa0"“”,;'  # what a spreadsheet or a word processor leaves around a name


def _split(text: str) -> list[str]:
    return [part for each in text.split(",") if (part := " ".join(each.strip(EDGES).split()))]


def _from_lines(lines: list[str], file: Path) -> list[tuple[str, list[str]]]:
    if len(lines) == 1 and ":" not in lines[0]:
        return [(name, [name]) for name in _split(lines[0])]
    entries = []
    for line in lines:
        name, colon, phrases = (part.strip(EDGES) for part in line.partition(":"))
        if not name or not name.isprintable() or (not colon and set(name) & {",", ";"}):
            raise DataError(
                f"{file} has the line {line!r}. Give one class a line, as `name` or `name: phrase, phrase`."
            )
        entries.append((name, _split(phrases) or [name]))
    return entries


def read_names(given: str) -> Names:
    """From names with commas between them, or from a file."""
    if os.path.isfile(given):  # noqa: PTH113 (`Path` raises for a long list)
        text = read_text(Path(given))
        entries = _from_lines([line for line in text.splitlines() if line.strip(EDGES)], Path(given))
    elif "," in given:
        entries = [(name, [name]) for name in _split(given)]
    else:
        raise DataError(f"--names {given!r} is neither a file nor a list. Put commas between two or more names.")

    spellings: dict[str, str] = {}
    names: Names = {}
    for name, phrases in entries:
        if folded(name) == UNKNOWN:
            raise DataError(f"{name!r} is the answer for what fits no class, and cannot be one. Leave it out.")
        names.setdefault(spellings.setdefault(folded(name), name), []).extend(phrases)
    return {name: list(dict.fromkeys(phrases)) for name, phrases in names.items()}
