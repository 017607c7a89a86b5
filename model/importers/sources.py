"""From a file, a folder or a name on the hub, to a graph and what is stated about it."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from model.errors import ModelError
from model.importers import hub, onnx_file, stated
from model.importers.stated import Stated
from model.runtime.progress import Progress

GRAPHS = ["model.onnx", "onnx/model.onnx"]
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.onnx)")
Found = tuple[onnx.ModelProto, Stated]


def _from_file(path: Path, progress: Progress) -> Found:
    proto = onnx_file.load(path)
    folder = path.absolute().parent
    if folder.name == "onnx" and not (folder / "config.json").exists():  # as on the hub
        folder = folder.parent
    return proto, stated.read({entry.key: entry.value for entry in proto.metadata_props}, folder, progress)


def _graphs_in(folder: Path) -> list[Path]:
    usual = [folder / name for name in GRAPHS if (folder / name).is_file()]
    return usual[:1] or sorted(folder.glob("[!.]*.onnx"))


def _require_extra(folder: Path) -> None:
    if not (folder / "config.json").is_file():
        raise ModelError("it holds no .onnx file, and no config.json to export one by")
    library = "timm" if b"pretrained_cfg" in (folder / "config.json").read_bytes() else "transformers"
    if not all(map(find_spec, ["torch", "onnxscript", library])):
        raise ModelError(
            "exporting its weights needs the `train` extra. In Tenfold's folder, run: pip install '.[train]'"
        )


def _exported(folder: Path, progress: Progress) -> Found:
    from model.importers.export import export

    facts = stated.read({}, folder, progress)
    progress.note("Exporting it to ONNX.")
    proto, names = export(folder, facts.size)
    return proto, stated.first_of([facts, Stated(names=names)])


def _from_folder(folder: Path, progress: Progress) -> Found:
    graphs = _graphs_in(folder)
    if len(graphs) > 1:
        raise ModelError(f"it holds {', '.join(path.name for path in graphs)}. Give one of those files")
    if graphs:
        return _from_file(graphs[0], progress)
    _require_extra(folder)
    return _exported(folder, progress)


def _from_hub(name: str, progress: Progress) -> Found:
    folder = hub.download_matching(name, [*stated.FILES, *(f"{graph}*" for graph in GRAPHS)], progress)
    if not _graphs_in(folder):
        _require_extra(folder)
        return _exported(hub.download(name, [hub.WEIGHTS_FILE], progress, revision=folder.name), progress)
    with TemporaryDirectory() as plain:  # the cache holds links, which onnx does not follow to weights
        return _from_folder(shutil.copytree(folder, Path(plain, "model")), progress)


def open_source(source: str, progress: Progress) -> Found:
    path = Path(source)
    if path.is_dir():
        return _from_folder(path, progress)
    if not path.exists() and HUB_NAME.fullmatch(source) and not path.parent.exists():
        return _from_hub(source, progress)
    return _from_file(path, progress)
