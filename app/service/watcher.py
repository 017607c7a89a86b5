"""Follows the files that `--model` names, and loads each new version beside the one that is serving.

It polls: change notifications do not cross every bind mount or network volume, and miss a link's target.
"""

import os
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from model.errors import ModelError
from model.file.reading import locate
from model.inference.classifier import Classifier, read_model
from model.runtime.memory import give_back

LOOK_SECONDS = 0.25
GONE_SECONDS = 2  # a file that is removed and then copied back does not interrupt its model
RETRY_SECONDS = 60  # a failure may be the host's, such as a lack of memory
EXIT_SECONDS = 1

Stamp = tuple[int, ...] | None


def _stamp(path: Path) -> Stamp:
    """Changes with the file, or with where its links lead. None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_model_name(name: str) -> bool:
    """Hidden files are drafts and clutter, and a name that is not text could not be asked for."""
    return name.lower().endswith(".onnx") and not name.startswith(".") and name.isprintable()


class Held(NamedTuple):
    """The last good contents of a model's file."""

    path: Path
    stamp: Stamp
    data: bytes


class Listener:
    """Hears of changes, on the watcher's thread."""

    def loaded(self, classifier: Classifier, path: Path) -> None: ...

    def removed(self, name: str) -> None: ...

    def failed(self, name: str, error: ModelError) -> None: ...


class _Sources:
    def __init__(self, sources: Sequence[str]) -> None:
        self.paths = [locate(source).absolute() for source in sources]
        self._listings: dict[Path, list[Path]] = {path: [] for path in self.paths if path.is_dir()}

    def files(self) -> list[Path]:
        """A folder that cannot be read keeps its last listing."""
        for folder in self._listings:
            with suppress(OSError):
                names = sorted(name for name in os.listdir(folder) if _is_model_name(name))  # noqa: PTH208
                self._listings[folder] = [folder / name for name in names]
        return list(dict.fromkeys(file for path in self.paths for file in self._listings.get(path, [path])))


class Watcher:
    """`held` lets a new worker start from what the others serve, whatever has become of the files."""

    def __init__(self, sources: Sequence[str], threads: int = 1, held: dict[str, Held] | None = None) -> None:
        self.held = {} if held is None else held
        self._troubled = frozenset[Path]()
        self._sources = _Sources(sources)
        self._threads = threads
        self._seen: dict[Path, Stamp] = {}
        self._refused: dict[Path, tuple[Stamp, float]] = {}
        self._gone_since: dict[str, float] = {}
        self._orders = queue.SimpleQueue[bool]()
        self._thread: threading.Thread | None = None

    def first_load(self) -> list[tuple[Classifier, Path]]:
        """A file that was named must be good, and so must the default model. A folder's others may come later."""
        if self.held:
            return [(Classifier.of_file(held.data, held.path, self._threads), held.path) for held in self.held.values()]
        loaded: list[tuple[Classifier, Path]] = []
        for path in self._sources.files():
            try:
                classifier, self.held[path.stem] = self._load(path)
                loaded.append((classifier, path))
            except ModelError:
                if not loaded or path in self._sources.paths:
                    raise
        if not loaded:
            raise ModelError(f"There is no .onnx file in {self._sources.paths[0]}. Add one, or add --model default.")
        return loaded

    def troubled(self) -> set[str]:
        """The models whose files are missing, or cannot be served."""
        return {path.stem for path in self._troubled}

    def start(self, listener: Listener) -> None:
        self._thread = threading.Thread(target=self._watch, args=[listener], daemon=True)
        self._thread.start()

    def hurry(self) -> None:
        """Looks at once. Safe in a signal handler."""
        self._orders.put(True)

    def close(self) -> None:
        self._orders.put(False)
        if self._thread:
            self._thread.join(EXIT_SECONDS)

    def look(self, listener: Listener, hurried: bool = False) -> None:
        """Unless hurried, a file is read only once it has stood still for two looks."""
        before, self._seen = self._seen, {path: _stamp(path) for path in self._sources.files()}
        self._refused = {path: self._refused[path] for path in self._seen if path in self._refused}
        self._retire(listener, hurried)
        for path, stamp in self._seen.items():
            if hurried or (before.get(path, ()) == stamp and not self._was_just_refused(path, stamp)):
                self._follow(path, stamp, listener)
        watched = {*self._seen, *(held.path for held in self.held.values())}
        self._troubled &= watched

    def _watch(self, listener: Listener) -> None:
        while True:
            try:
                if not self._orders.get(timeout=LOOK_SECONDS):
                    return
                self.look(listener, hurried=True)
            except queue.Empty:
                self.look(listener)

    def _load(self, path: Path) -> tuple[Classifier, Held]:
        if path.stem in self.held and self.held[path.stem].path != path:
            raise ModelError(f"Two models are named {path.stem!r}. Rename {path}.")
        held = Held(path, _stamp(path), read_model(path))
        if _stamp(path) != held.stamp:
            raise ModelError(f"The model {path} changed while it was being read. Let the copy finish.")
        return Classifier.of_file(held.data, path, self._threads), held

    def _was_just_refused(self, path: Path, stamp: Stamp) -> bool:
        refused, when = self._refused.get(path, ((), 0))
        return refused == stamp and time.monotonic() < when + RETRY_SECONDS

    def _follow(self, path: Path, stamp: Stamp, listener: Listener) -> None:
        name = path.stem
        if name in self.held and self.held[name][:2] == (path, stamp):
            self._troubled -= {path}
            return
        try:
            classifier, held = self._load(path)
            _check_intact(classifier, path)
        except ModelError as error:
            if self._refused.get(path, ((), 0))[0] != stamp:
                self._report(path, error, listener)
            self._refused[path] = stamp, time.monotonic()
        else:
            self.held[name] = held
            self._troubled -= {path}
            self._refused.pop(path, None)
            listener.loaded(classifier, path)
            give_back()

    def _retire(self, listener: Listener, hurried: bool) -> None:
        """Models whose files have left their folder. The last model stays."""
        now = time.monotonic()
        gone = [name for name, held in self.held.items() if held.path not in self._seen]
        self._gone_since = {name: self._gone_since.get(name, now) for name in gone}
        for name, since in self._gone_since.items():
            if hurried or now > since + GONE_SECONDS:
                path = self.held[name].path
                if len(self.held) > 1:
                    del self.held[name]
                    listener.removed(name)
                elif path not in self._troubled:
                    self._report(path, ModelError(f"The model {path} is gone, and there is no other."), listener)

    def _report(self, path: Path, error: ModelError, listener: Listener) -> None:
        self._troubled |= {path}
        listener.failed(path.stem, error)


def _check_intact(classifier: Classifier, path: Path) -> None:
    """Damaged weights still run, and no one is watching a swap."""
    if not classifier.file.intact:
        raise ModelError(
            f"The weights in {path} are not those that Tenfold wrote. Copy it again or, if you changed them, "
            "run `tenfold evaluate DATA --save` on it."
        )
