"""A recipe, from top to bottom."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch.nn import functional

from model import modelfile
from model.bulk import Reading
from model.calibration import fit_sharpness, sharpened
from model.classifier import Classifier
from model.cores import available_cores
from model.errors import ModelError
from model.evaluation import evaluate
from model.layers import FullConnect
from model.manifest import Card, Framing, Manifest
from model.network import Network
from model.progress import Progress
from model.quantize import quantize
from model.report import Report
from model.training.batches import Batches
from model.training.corpus import Corpus
from model.training.learners import Distillation, Learner, load_teacher, run
from model.training.loop import STAGES, Checkpoint, Trainer
from model.training.modules import add_batch_norms
from model.training.recipe import Recipe, Schedule
from model.training.start import starting_network

SAMPLE_PICTURES = 256  # for starting the batch norms, and for choosing int8 ranges


def _calibrated(network: Network, manifest: Manifest, corpus: Corpus, progress: Progress) -> Network:
    draft = Classifier(modelfile.from_network(network, manifest), "draft")
    results = Reading(corpus.calibration, progress).through(draft.framing, draft.outputs, 16, "Calibrating")
    truth, outputs = map(np.array, zip(*((corpus.places[s.label], row) for s, row in results), strict=True))
    factor = fit_sharpness(np.log(outputs.astype(np.float64).clip(1e-38)), truth)
    accuracy = np.mean(outputs.argmax(axis=1) == truth)
    progress.note(f"Calibration: {accuracy:.2%} right of {len(truth):,} held out; temperature {1 / factor:.2f}.")
    *body, head, softmax = network.layers
    assert isinstance(head, FullConnect)
    return replace(network, layers=[*body, sharpened(head, factor), softmax])


def _manifest(recipe: Recipe, corpus: Corpus, side: int) -> Manifest:
    counts = ", ".join(f"{data.counts.total():,} pictures of {data.name}" for data in corpus.training.values())
    card = recipe.card or Card(summary="Trained with `tenfold train`.", origin=f"Seed {recipe.seed}.", data=counts)
    try:
        return Manifest(classes=corpus.classes, input=Framing(height=side, width=side), card=card)
    except ValidationError as error:
        raise ModelError(f"`classes`: {error.errors()[0]['msg']}.") from None


def _device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError("PyTorch sees no CUDA device. Install its CUDA build, or use --device cpu.")
    torch.set_num_threads(min(torch.get_num_threads(), available_cores()))
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def train(recipe: Recipe, output: Path, overwrite: bool, device_name: str | None, progress: Progress) -> Report:
    device, corpus = _device(device_name), Corpus(recipe)
    network = starting_network(recipe, corpus.classes, corpus.outputs, progress)
    manifest = _manifest(recipe, corpus, side := network.height)
    torch.manual_seed(recipe.seed)
    teacher = recipe.teacher and load_teacher(recipe.teacher, corpus.classes, corpus.outputs).to(device)
    unimportant: Any = {
        "card": True,
        "checkpoint_seconds": True,
        "evaluate": True,
        "data": {"__all__": {"path"}},
    }
    identity = hashlib.sha256((recipe.model_dump_json(exclude=unimportant) + corpus.fingerprint).encode())
    checkpoint = Checkpoint(output.with_name(output.name + ".checkpoint"), identity.hexdigest())

    student = Learner(network.layers, side).to(device)
    distillation = None
    if recipe.teacher and teacher:
        distillation = Distillation(recipe.teacher, student.width, teacher.width).to(device)
    batches = Batches(recipe, corpus, side, device, progress)
    trainer = Trainer(batches, checkpoint, recipe.checkpoint_seconds, progress)
    draws = range(math.ceil(SAMPLE_PICTURES / recipe.training.batch))
    sample = torch.cat([batches.draw(len(STAGES), i)[0] for i in draws])[:SAMPLE_PICTURES]

    def teach(stage: str, learner: Learner, plan: Schedule) -> Network:
        def loss_of(x: Tensor, targets: Tensor) -> Tensor:
            outputs = run(learner, x, exact=stage == "int8")
            if not (teacher and distillation):
                return functional.cross_entropy(outputs[0], targets)
            with torch.no_grad():
                theirs = run(teacher, x)
            return distillation.forward(outputs, theirs, targets)

        trainer.fit(stage, nn.ModuleList([learner, distillation or nn.Identity()]), loss_of, plan)
        return replace(network, layers=learner.layers())

    if teacher and recipe.teacher and (tuning := recipe.teacher.tuning):
        trainer.fit("teacher", teacher, lambda x, y: functional.cross_entropy(run(teacher, x)[0], y), tuning)
    if recipe.training.batch_norm:
        add_batch_norms(student.body, sample, keep_function=recipe.network.layers is None)
    network = teach("network", student, recipe.training)
    if recipe.int8:
        rounded = quantize(network, sample.permute(0, 2, 3, 1).round().byte().cpu().numpy())
        network = teach("int8", Learner(rounded.layers, side).to(device), recipe.int8)

    final = Classifier(modelfile.from_network(_calibrated(network, manifest, corpus, progress), manifest), output.stem)
    report = evaluate(final, corpus.tests, progress)
    modelfile.save(modelfile.with_report(final, report), output, overwrite)
    checkpoint.path.unlink()
    return report
