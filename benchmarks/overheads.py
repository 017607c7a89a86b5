"""What the server and the commands add to bare decoding and inference."""

import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import CORES, SERVER_CORE, TENFOLD, WORK, form, pinned, raw, seconds, started, table, tenfold
from benchmarks.inputs import SIZES, standard
from model.images import decode
from model.inference.classifier import Classifier

ROUNDS = 5
FILES = {"S": 8000, "M": 2000, "L": 150}
BATCH = {"S": 256, "M": 256, "L": 16}


def bare(classifier: Classifier, picture: bytes, batch: int, repeats: int) -> float:
    """Seconds a picture, in a plain loop."""
    return (
        seconds(lambda: classifier.outputs([decode(picture, classifier.framing) for _ in range(batch)]), repeats)
        / batch
    )


def latency() -> None:
    default, rows = Classifier.load("default"), []
    with started(tenfold(), raw(standard("S"))) as server:
        for size in SIZES:
            picture, repeats = standard(size), FILES[size] // 20
            pairs = [
                (bare(default, picture, 1, repeats), server.latency("/classify", raw(picture), repeats))
                for _ in range(ROUNDS)
            ]
            alone, served = (statistics.median(column) * 1000 for column in zip(*pairs, strict=True))
            rows.append([size, f"{alone:.2f}", f"{served:.2f}", f"{served - alone:+.2f}"])
    table(["A lone request, ms", "Bare", "Over HTTP", "Added"], rows)


def cores() -> None:
    probe = raw(standard("S"))
    with (
        started(tenfold(), probe) as one,
        started(tenfold(), probe, cores=CORES) as two,
        started(tenfold("--workers", "2"), probe, cores=CORES) as workers,
    ):
        rows = []
        for size in SIZES:
            rounds = [[s.throughput(raw(standard(size)), 3) for s in (one, two, workers)] for _ in range(ROUNDS)]
            rows.append([size, *(f"{statistics.median(r[i] / r[0] for r in rounds):.2f}x" for i in (1, 2))])
    table(["Against one core (wrk shares the second)", "Two cores", "Two cores, `--workers 2`"], rows)


def filled(folder: Path, picture: bytes, count: int) -> Path:
    (folder / "cat").mkdir(parents=True)
    for number in range(count):
        (folder / "cat" / f"{number:06}").write_bytes(picture)
    return folder


def _command(name: str, folder: Path, on: list[int]) -> float:
    launch = pinned([TENFOLD, name, folder], on)
    return seconds(partial(subprocess.run, launch, stdout=subprocess.DEVNULL, check=True))


def commands() -> None:
    default, rows = Classifier.load("default"), []
    with started(tenfold(), raw(standard("S"))) as server, tempfile.TemporaryDirectory(dir=WORK) as scratch:
        for size in SIZES:
            picture, count = standard(size), FILES[size]
            many, single = (filled(Path(scratch, f"{size}{n}"), picture, n) for n in (count + 1, 1))

            def each(name: str, on: list[int], many: Path = many, single: Path = single, count: int = count) -> float:
                return (_command(name, many, on) - _command(name, single, on)) / count * len(on)

            rounds = []
            for _ in range(ROUNDS):
                loop = bare(default, picture, default.batch_size, max(count // 64, 3))
                batches = server.throughput(form(*[picture] * BATCH[size]), 8, "/classify/batch", connections=2)
                timed = [each(name, on) for on in ([SERVER_CORE], CORES) for name in ("classify", "evaluate")]
                rounds.append([loop * batches * BATCH[size], *(loop / each for each in timed)])
            rows.append([size, *(f"{statistics.median(column):.0%}" for column in zip(*rounds, strict=True))])
    commands_on = [f"`{name}`{on}" for on in ("", ", two cores") for name in ("classify", "evaluate")]
    table(["Share of the bare loop, a core", "`/classify/batch`", *commands_on], rows)
