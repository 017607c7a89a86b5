"""`tenfold learn`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import Force, Output


def learn(
    folder: Annotated[Path, Argument(help="One folder for each class, and perhaps `unknown`; or a zip or tar.")],
    output: Output,
    backbone: Annotated[
        str | None, Option(help="A Hugging Face name, or a local folder.", show_default="MobileNetV4-Conv-S")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    force: Force = False,
) -> None:
    """Learn your own classes from a few photos each. Downloads a 15 MB backbone from Hugging Face, once."""
    from app.cli.reports import show_suspects, show_written
    from app.cli.terminal import Terminal
    from model.datasets import open_dataset
    from model.learning.learn import learn
    from model.runtime import files

    files.check_destination(output, force)
    learnt = learn(open_dataset(folder, training=True), backbone, seed, Terminal())
    files.save(learnt.file, output, force)
    show_suspects(learnt.suspects)
    show_written(output, learnt.report)
