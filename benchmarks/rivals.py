"""Tenfold beside the serving frameworks, each with the default network on one core."""

import random
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple

from benchmarks.harness import WORK, Body, form, in_json, raw, seconds, started, table, tenfold
from benchmarks.inputs import SIZES, standard
from model.file.layer_list import network_of
from model.file.reading import locate
from model.file.writing import from_network
from model.images import decode
from model.inference.classifier import Classifier
from model.network.quantize import unrounded

ROUNDS = 5
SECONDS = {"S": 2, "M": 2, "L": 6}
PACKAGES = {
    "fastapi": "fastapi[standard]==0.170.9",
    "mosec": "mosec==0.9.8",
    "litserve": "litserve==0.2.19",
    "bentoml": "bentoml==1.4.40",
}
FLOAT = WORK / "float.onnx"
QUIET = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(WORK / "bentoml-home"), "OTEL_SDK_DISABLED": "true"}


class Rival(NamedTuple):
    command: list[str]
    wrap: Callable[[bytes], Body]
    tuned: bool = False


def _python(name: str) -> str:
    """The peer's own environment, with the same numerical libraries as ours."""
    folder = WORK / name
    if not (done := folder / "done").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        same = [f"{library}=={version(library)}" for library in ("numpy", "onnxruntime", "pillow")]
        subprocess.run([folder / "bin/pip", "install", "--quiet", PACKAGES[name], *same], check=True)
        done.touch()
    return str(folder / "bin/python")


def _rivals() -> dict[str, Rival]:
    local = ["127.0.0.1", "--port", "{port}"]
    mosec = [_python("mosec"), "with_mosec.py", "--timeout", "60000", "--log-level", "warning", "--address", *local]
    return {
        "Tenfold": Rival(tenfold(), raw),
        "Tenfold, multipart": Rival(tenfold(), form),
        "FastAPI": Rival([_python("fastapi"), "with_fastapi.py", "{port}"], form),
        "LitServe": Rival([_python("litserve"), "with_litserve.py", "{port}"], in_json),
        "BentoML": Rival(
            [_python("bentoml"), "-m", "bentoml", "serve", "with_bentoml:Service", "--host", *local], form
        ),
        "mosec": Rival(mosec, raw),
        "mosec, our int8 model and reduced decoding": Rival(mosec, raw, tuned=True),
    }


def _stages(default: Classifier, rates: dict[tuple[str, str], float]) -> None:
    """Where a request's time goes. The server's share is what remains after the bare stages."""
    pipeline = import_module("benchmarks.peers.pipeline")
    batch = [decode(standard("S"), default.framing)] * 8
    ways = {
        "mosec": (pipeline.pixels, partial(pipeline.Network(str(FLOAT)), batch)),
        "Tenfold": (partial(decode, framing=default.framing), partial(default.predict, batch, [0.5] * 8)),
    }
    rows = []
    for size in SIZES:
        for name, (read, infer) in ways.items():
            decoding, network = seconds(partial(read, standard(size)), 30), seconds(infer, 100) / 8
            total = 1 / rates[name, size]
            rows.append(
                [size, name, *(f"{s * 1000:.2f}" for s in (decoding, network, total - decoding - network, total))]
            )
    table(["Input", "Milliseconds in", "decoding", "the model", "the server", "all"], rows)


def compare() -> None:
    default, rivals = Classifier.load("default"), _rivals()
    network = network_of(default.file)
    FLOAT.write_bytes(from_network(replace(network, layers=unrounded(network.layers)), default.file.manifest))
    measured, memory = defaultdict[tuple[str, str], list[float]](list), {}
    with ExitStack() as stack:
        servers = {}
        for name, (command, wrap, tuned) in rivals.items():
            env = QUIET | {"NETWORK": str(locate("default") if tuned else FLOAT), "REDUCED": str(int(tuned))}
            servers[name] = stack.enter_context(started(command, wrap(standard("S")), env))
            with servers[name].awake():
                servers[name].throughput(wrap(standard("M")), 2)
                memory[name] = servers[name].resident_mb()
        for size in SIZES * ROUNDS:
            for name in random.sample(list(rivals), len(rivals)):  # the host's speed drifts, so take turns
                with servers[name].awake():
                    measured[name, size].append(
                        servers[name].throughput(rivals[name].wrap(standard(size)), SECONDS[size])
                    )
    rates = {key: statistics.median(values) for key, values in measured.items()}

    def cell(name: str, size: str) -> str:
        return f"{rates[name, size]:,.{int(size == 'L')}f} ({rates['Tenfold', size] / rates[name, size]:.2f}x)"

    sizes = [f"{size}, {len(standard(size)) / 1000:,.0f} KB" for size in SIZES]
    table(
        ["Requests a second (Tenfold's lead)", *sizes, "First answer", "Resident on M"],
        (
            [name, *(cell(name, s) for s in SIZES), f"{servers[name].first_answer:.2f} s", f"{memory[name]:.0f} MB"]
            for name in rivals
        ),
    )
    _stages(default, rates)
